-- Hops from lane to lane along the index, so the cost follows the number of lanes and not of calls.
WITH RECURSIVE heads AS (
    (SELECT lane, due_at FROM calls ORDER BY lane, due_at LIMIT 1)
    UNION ALL
    SELECT next.* FROM heads, LATERAL (
        SELECT lane, due_at FROM calls WHERE calls.lane > heads.lane ORDER BY lane, due_at LIMIT 1
    ) AS next
)
SELECT lane FROM heads WHERE due_at <= now()
