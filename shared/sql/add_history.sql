INSERT INTO history (merchant, subject, what, detail, event_id, actor)
SELECT * FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::bigint[], $6::text[])
