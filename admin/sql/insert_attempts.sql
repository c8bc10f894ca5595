INSERT INTO attempts (merchant, reference, account, provider, request, order_id)
SELECT merchant, reference, account, provider, request, orders.id
FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::bytea[], $6::text[])
    AS new (merchant, reference, account, provider, request, order_name),
LATERAL (SELECT id FROM orders WHERE name = new.order_name AND orders.merchant = new.merchant OFFSET 0) AS orders
ON CONFLICT (reference, merchant) DO NOTHING
RETURNING merchant, reference, id
