INSERT INTO orders (merchant, name, amount, currency, items, customer_id, customer_email, request)
SELECT merchant, name, amount, currency, items::json, customer_id, customer_email, request
FROM unnest($1::text[], $2::text[], $3::bigint[], $4::text[], $5::text[], $6::text[], $7::text[], $8::bytea[])
    AS new (merchant, name, amount, currency, items, customer_id, customer_email, request)
ON CONFLICT (name, merchant) DO NOTHING
RETURNING merchant, name, id
