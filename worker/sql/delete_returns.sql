DELETE FROM returns WHERE id = ANY ($1)
