SELECT * FROM payouts WHERE reference = ANY ($1) ORDER BY reference FOR NO KEY UPDATE
