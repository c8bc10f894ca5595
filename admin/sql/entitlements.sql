-- A page is a number of orders, so that one order's items are never split.
SELECT owned.id, owned.name, owned.items, granted.*
FROM (
    (SELECT id, name, items FROM orders
     WHERE customer_id = $2 AND merchant = $1 AND id > $3 AND state IN ('paid', 'refunding') ORDER BY id LIMIT $4)
    UNION ALL
    (SELECT id, name, items FROM orders
     WHERE lower(customer_email) = lower($2) AND customer_email IS NOT NULL AND merchant = $1 AND id > $3
        AND state IN ('paid', 'refunding') AND customer_id IS DISTINCT FROM $2 ORDER BY id LIMIT $4)
    ORDER BY id LIMIT $4
) AS owned,
LATERAL (
    SELECT coalesce(array_agg(item), '{}') AS granted, min(created_at) AS granted_at
    FROM fulfilments WHERE order_id = owned.id AND kind = 'entitlement'
) AS granted
ORDER BY owned.id
