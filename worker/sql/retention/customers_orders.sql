-- With each, the names by which a callback can speak of it, and its deliveries.
SELECT id, name, customer_email AS contact,
    ARRAY(
        SELECT reference FROM attempts WHERE order_id = orders.id
        UNION
        SELECT known_as FROM payments, unnest(ARRAY[provider_id, alias, reference]) AS known_as
        WHERE order_id = orders.id AND known_as IS NOT NULL
    ) AS names,
    ARRAY(SELECT id FROM deliveries WHERE order_id = orders.id) AS deliveries
FROM orders
WHERE merchant = $1 AND (customer_id = $2 OR (lower(customer_email) = lower($3) AND customer_email IS NOT NULL) OR name = ANY ($4))
ORDER BY id
