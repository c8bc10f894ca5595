SELECT * FROM payments
WHERE id = ANY ($2::bigint[] || ARRAY(SELECT id FROM payments WHERE order_id = ANY ($3))
    || ARRAY(SELECT id FROM payments WHERE reference = ANY ($4) AND merchant = $1 AND order_id IS NULL LIMIT $5))
ORDER BY created_at, id
