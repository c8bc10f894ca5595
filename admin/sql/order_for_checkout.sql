SELECT amount, currency, state, customer_email FROM orders WHERE name = $2 AND merchant = $1
