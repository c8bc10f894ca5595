UPDATE dead_letters SET state = $2, closed_at = now() WHERE id = ANY ($1)
