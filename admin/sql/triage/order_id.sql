SELECT id FROM orders WHERE name = $2 AND merchant = $1
