-- Gives each order's items, whether it holds any details, and why they are still needed, if they are.
SELECT id, items::text, customer_id IS NOT NULL OR customer_email IS NOT NULL, CASE
    WHEN state = 'open' THEN 'It can still be paid. Cancel it first.'
    WHEN state IN ('paid', 'refunding') AND NOT EXISTS (SELECT FROM fulfilments WHERE order_id = orders.id)
        THEN 'It is paid, and not yet fulfilled.'
    ELSE coalesce(
        (SELECT format('The delivery of %s is %s.', item, state) FROM open_deliveries WHERE order_id = orders.id LIMIT 1),
        (
            SELECT format('Exception %s is open.', id) FROM exceptions
            WHERE state = 'open' AND subject = ANY (ARRAY(
                SELECT 'attempt:' || id FROM attempts WHERE order_id = orders.id
                UNION ALL SELECT 'payment:' || id FROM payments WHERE order_id = orders.id
                UNION ALL SELECT 'return:' || returns.id FROM payments JOIN returns ON payment_id = payments.id WHERE order_id = orders.id
            ))
            LIMIT 1
        )
    )
END
FROM orders WHERE id = ANY ($1)
