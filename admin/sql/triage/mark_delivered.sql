UPDATE deliveries SET state = 'done' WHERE id = $1 AND state = 'uncertain'
