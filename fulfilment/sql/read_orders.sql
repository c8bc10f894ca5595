SELECT id, merchant, name, state, items::text, erased FROM orders WHERE id = ANY ($1) ORDER BY id
