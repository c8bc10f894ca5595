SELECT id, reference, account, state, checkout_instructions AS checkout,
    (SELECT name FROM orders WHERE orders.id = order_id) AS order
FROM attempt_states WHERE reference = $2 AND merchant = $1
