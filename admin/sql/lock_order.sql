SELECT id, state FROM orders WHERE name = $2 AND merchant = $1 FOR NO KEY UPDATE
