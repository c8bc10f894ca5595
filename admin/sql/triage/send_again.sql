UPDATE deliveries SET state = 'pending' WHERE id = ANY ($1) AND state = $2 AND body IS NOT NULL
RETURNING id, merchant, destination
