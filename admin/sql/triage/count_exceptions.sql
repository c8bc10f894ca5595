SELECT kind, count(*) AS count, min(opened_at) AS oldest_at
FROM exceptions WHERE merchant = $1 AND state = 'open'
GROUP BY kind ORDER BY oldest_at
