WITH claimed AS (SELECT order_id, count(*) AS items FROM fulfilments GROUP BY order_id),
waiting AS (
    SELECT unnest(items) AS order_id FROM outbox WHERE kind = 'fulfilment'
    UNION SELECT item FROM dead_letters WHERE kind = 'fulfilment' AND state <> 'replayed'
)
SELECT format('%s: order %s is %s, with %s of %s items fulfilled', merchant, coalesce(name, claimed.order_id::text),
    coalesce(state, 'missing'), coalesce(claimed.items, 0), json_array_length(orders.items))
FROM orders FULL JOIN claimed ON claimed.order_id = orders.id LEFT JOIN waiting ON waiting.order_id = orders.id
WHERE CASE
    WHEN claimed.items IS NULL THEN state = 'paid' AND waiting.order_id IS NULL
    ELSE orders.id IS NULL OR state IN ('open', 'cancelled') OR claimed.items <> json_array_length(orders.items)
END
UNION ALL
SELECT format('%s: parcel %s of order %s has %s deliveries', merchant, item, name, coalesce(sent, 0))
FROM fulfilments JOIN orders ON orders.id = order_id
LEFT JOIN (SELECT order_id, item, count(*) AS sent FROM deliveries GROUP BY 1, 2) AS deliveries USING (order_id, item)
WHERE sent > 1 OR (kind = 'parcel' AND sent IS NULL)
