UPDATE attempts SET state = 'failed' WHERE id = ANY ($1) AND state = 'pending'
