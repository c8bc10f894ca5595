SELECT format('%s: order %s is %s, with %s credited payments',
    coalesce(orders.merchant, paid.merchant), coalesce(name, order_id::text), coalesce(state, 'missing'), coalesce(payments, 0))
FROM orders FULL JOIN (
    SELECT order_id, merchant, count(*) AS payments FROM payments WHERE disposition = 'credited' GROUP BY 1, 2
) AS paid ON (order_id, paid.merchant) = (orders.id, orders.merchant)
WHERE coalesce(payments, 0) <> coalesce(state IN ('paid', 'refunding', 'refunded'), false)::int
