SELECT id, order_id, created_at, reference, account, state FROM attempt_states WHERE order_id = ANY ($1) ORDER BY id
