-- One that is already open is brought up to date. A row that this statement inserted has no xmax.
INSERT INTO exceptions (merchant, kind, subject, reference, amount, currency, detail)
SELECT DISTINCT ON (subject, merchant, kind) *
FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::bigint[], $6::text[], $7::text[])
    AS raised (merchant, kind, subject, reference, amount, currency, detail)
ON CONFLICT (subject, merchant, kind) WHERE state = 'open'
DO UPDATE SET reference = excluded.reference, amount = excluded.amount, detail = excluded.detail
RETURNING id, merchant, kind, reference, amount, currency, xmax = 0 AS is_new
