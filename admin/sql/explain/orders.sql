SELECT id, name, created_at, amount, currency, state, customer_email,
    ARRAY(SELECT item FROM fulfilments WHERE order_id = orders.id AND kind = 'entitlement') AS entitlements,
    (SELECT min(created_at) FROM fulfilments WHERE order_id = orders.id) AS claimed_at
FROM orders WHERE id = ANY ($1) ORDER BY id DESC
