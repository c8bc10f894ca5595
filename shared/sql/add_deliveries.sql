INSERT INTO deliveries (merchant, destination, key, body, order_id, item)
SELECT * FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::bigint[], $6::text[])
ON CONFLICT (key) DO NOTHING
RETURNING id, merchant, destination
