SELECT * FROM payouts WHERE key = $2 AND merchant = $1
