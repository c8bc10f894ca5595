UPDATE attempts SET state = 'expired' WHERE id = $1 AND state = 'pending'
