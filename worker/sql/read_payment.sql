SELECT * FROM payments WHERE id = $1
