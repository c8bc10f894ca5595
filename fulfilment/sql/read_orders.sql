SELECT id, merchant, name, state, items::text FROM orders WHERE id = ANY ($1) ORDER BY id
