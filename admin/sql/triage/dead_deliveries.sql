SELECT id, state, body IS NOT NULL AS has_body,
    (SELECT state FROM orders WHERE orders.id = order_id) AS order_state,
    (SELECT kind FROM fulfilments WHERE order_id = deliveries.order_id AND item = deliveries.item) AS kind
FROM deliveries WHERE id = ANY ($1)
