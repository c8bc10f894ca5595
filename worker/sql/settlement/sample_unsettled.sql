-- One from each hour finds every batch. Chance keeps a payment that never settles from hiding its neighbours.
SELECT DISTINCT ON (date_trunc('hour', created_at)) provider_id
FROM unsettled_payments
WHERE merchant = $1 AND provider = $2 AND account <> ALL ($3) AND created_at >= $4
ORDER BY date_trunc('hour', created_at) DESC, random()
