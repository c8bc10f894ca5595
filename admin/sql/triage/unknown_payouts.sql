SELECT count(*) FROM payouts WHERE merchant = $1 AND state = 'unknown'
