SELECT id, merchant, account FROM attempt_states WHERE id = ANY ($1) AND state <> 'succeeded'
