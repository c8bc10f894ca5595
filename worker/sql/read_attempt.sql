SELECT attempt_states.*, orders.amount, orders.currency, orders.name AS order_name, orders.customer_email
FROM attempt_states, LATERAL (SELECT * FROM orders WHERE id = order_id OFFSET 0) AS orders
WHERE attempt_states.id = $1
