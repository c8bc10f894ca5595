SELECT deliveries.id, key, body, deliveries.state, order_id, orders.name AS order_name, orders.state AS order_state
FROM deliveries LEFT JOIN LATERAL (SELECT name, state FROM orders WHERE id = order_id OFFSET 0) AS orders ON true
WHERE deliveries.id = ANY ($1)
