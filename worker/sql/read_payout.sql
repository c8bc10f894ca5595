SELECT * FROM payouts WHERE id = $1
