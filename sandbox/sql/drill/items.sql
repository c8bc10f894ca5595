SELECT orders.name AS "order", fulfilments.item, deliveries.key, coalesce(deliveries.state, 'done') AS state,
    coalesce('delivery:' || deliveries.id IN (
        SELECT subject FROM exceptions WHERE state = 'open'
        UNION ALL
        SELECT 'delivery:' || item FROM dead_letters WHERE state = 'open' AND kind = 'delivery'
    ), false) AS seen
FROM fulfilments
JOIN orders ON orders.id = fulfilments.order_id
LEFT JOIN deliveries ON deliveries.order_id = fulfilments.order_id AND deliveries.item = fulfilments.item
