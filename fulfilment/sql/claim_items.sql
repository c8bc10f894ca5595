-- The primary key picks the one consumer that fulfils each item.
INSERT INTO fulfilments (order_id, item, kind)
SELECT * FROM unnest($1::bigint[], $2::text[], $3::text[])
ON CONFLICT DO NOTHING
RETURNING order_id, item
