UPDATE attempts SET state = 'expired' WHERE id = $1
