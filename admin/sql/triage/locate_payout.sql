SELECT account, provider, reference AS name FROM payouts WHERE id = $1
