UPDATE orders SET state = $2 WHERE id = ANY ($1)
