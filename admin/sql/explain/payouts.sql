SELECT * FROM payouts WHERE id = ANY ($1)
