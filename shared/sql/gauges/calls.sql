WITH lanes AS (
    SELECT lane, split_part(lane, '/', 1) AS kind, split_part(lane, '/', 2) AS merchant, split_part(lane, '/', 3) AS target
    FROM unnest($1::text[]) AS lane
)
SELECT gauge.name, jsonb_build_object('kind', kind, 'merchant', merchant, 'target', target), coalesce(gauge.value, 0)::float8
FROM lanes,
LATERAL (
    SELECT count(*) AS calls, extract(epoch FROM now() - min(due_at)) AS delay
    FROM (SELECT due_at FROM calls WHERE calls.lane = lanes.lane AND due_at <= now() ORDER BY due_at LIMIT $2) AS first
) AS due,
LATERAL (VALUES ('calls.due', due.calls), ('calls.delay', due.delay)) AS gauge (name, value)
UNION ALL
-- A delivery that waits for its order's refund is meant to wait.
SELECT 'delivery.age', jsonb_build_object('merchant', merchant, 'destination', target), coalesce((
    SELECT extract(epoch FROM now() - created_at)
    FROM (
        SELECT * FROM (SELECT created_at, subject FROM calls WHERE calls.lane = lanes.lane ORDER BY due_at LIMIT $2) AS first
        ORDER BY created_at OFFSET 0
    ) AS oldest
    WHERE (
        SELECT state FROM orders
        WHERE id = (SELECT order_id FROM deliveries WHERE id = split_part(oldest.subject, ':', 2)::bigint)
    ) IS DISTINCT FROM 'refunding'
    LIMIT 1
), 0)::float8
FROM lanes WHERE kind = 'delivery'
