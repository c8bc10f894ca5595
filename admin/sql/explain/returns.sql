SELECT * FROM returns WHERE id = ANY ($1) OR payment_id = ANY ($2) ORDER BY created_at, id
