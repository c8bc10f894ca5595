SELECT * FROM payouts
WHERE merchant = $1 AND ($2::bigint = 0 OR id < $2) AND ($4::text[] IS NULL OR state = ANY ($4))
ORDER BY id DESC LIMIT $3
