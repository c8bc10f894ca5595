SELECT id, name, amount, currency, state FROM orders WHERE id = ANY ($1) ORDER BY id FOR NO KEY UPDATE
