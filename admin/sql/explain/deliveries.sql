SELECT id, order_id, item, destination, key, state, created_at, last_tried_at, last_answer, body IS NOT NULL AS has_body
FROM deliveries WHERE id = ANY ($1) OR order_id = ANY ($2) ORDER BY id
