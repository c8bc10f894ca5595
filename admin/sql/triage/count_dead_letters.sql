SELECT cause, count, oldest_at, (SELECT error FROM dead_letters WHERE id = newest) AS last_error
FROM (
    SELECT cause, count(*) AS count, min(created_at) AS oldest_at, max(id) AS newest
    FROM dead_letters WHERE merchant = $1 AND state = 'open' GROUP BY cause
) AS causes
ORDER BY oldest_at
