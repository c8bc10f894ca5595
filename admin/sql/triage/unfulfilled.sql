-- Found through the work that is pending or stuck, so its cost does not grow with the orders that are done.
WITH stuck AS (
    SELECT kind, item FROM dead_letters
    WHERE merchant = $1 AND state = 'open' AND kind IN ('delivery', 'fulfilment') ORDER BY id LIMIT $2
),
undelivered (id) AS (
    (
        SELECT substr(subject, 10)::bigint FROM calls
        WHERE lane >= 'delivery/' || $1 || '/' AND lane < 'delivery/' || $1 || '0' LIMIT $2
    ) UNION (
        SELECT substr(subject, 10)::bigint FROM exceptions
        WHERE merchant = $1 AND state = 'open' AND kind = 'delivery_uncertain' LIMIT $2
    ) UNION SELECT item FROM stuck WHERE kind = 'delivery'
),
waiting (order_id, since, state, last_answer) AS (
    SELECT order_id, created_at, state, last_answer FROM deliveries WHERE id = ANY (ARRAY(SELECT id FROM undelivered))
    UNION ALL (SELECT unnest(items), created_at, 'pending', NULL FROM outbox WHERE kind = 'fulfilment' LIMIT $2)
    UNION ALL SELECT item, (SELECT created_at FROM orders WHERE id = item), 'dead', NULL FROM stuck WHERE kind = 'fulfilment'
)
SELECT name AS "order", amount, currency, since, worst.state, last_answer
FROM (SELECT DISTINCT ON (order_id) * FROM waiting ORDER BY order_id, state = 'pending', since) AS worst,
LATERAL (SELECT * FROM orders WHERE id = order_id OFFSET 0) AS orders
WHERE orders.merchant = $1 AND orders.state = 'paid'
ORDER BY since LIMIT $2
