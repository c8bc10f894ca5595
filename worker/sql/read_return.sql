SELECT * FROM returns WHERE id = $1
