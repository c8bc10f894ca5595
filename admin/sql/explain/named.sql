-- Everything that goes by the name $2, as a kind and an id. $3 allows a search by customer; $4 bounds each kind.
WITH payment AS (
    (SELECT id, order_id FROM payments WHERE provider_id = $2 AND merchant = $1)
    UNION (SELECT id, order_id FROM payments WHERE reference = $2 AND merchant = $1 LIMIT $4)
    UNION (SELECT id, order_id FROM payments WHERE alias = $2 AND merchant = $1 LIMIT $4)
    UNION (
        SELECT id, order_id FROM payments
        WHERE provider_id = substr($2, strpos($2, ':') + 1) AND merchant = $1 AND provider = split_part($2, ':', 1)
    )
),
back AS (
    SELECT id, payment_id FROM returns
    WHERE merchant = $1 AND (key = $2 OR provider_id = $2 OR awaits IN ('id:' || $2, 'reference:' || $2, 'alias:' || $2))
    LIMIT $4
),
delivery AS (SELECT id, order_id FROM deliveries WHERE key = $2 AND merchant = $1),
customer AS (
    (
        SELECT id FROM orders
        WHERE $3 AND lower(customer_email) = lower($2 COLLATE "C") AND customer_email IS NOT NULL AND merchant = $1
        ORDER BY id DESC LIMIT $4
    )
    UNION (SELECT id FROM orders WHERE $3 AND customer_id = $2 AND merchant = $1 ORDER BY id DESC LIMIT $4)
)
SELECT
    ARRAY(
        SELECT id FROM orders WHERE name = $2 AND merchant = $1
        UNION SELECT order_id FROM attempts WHERE reference = $2 AND merchant = $1
        UNION SELECT order_id FROM payment WHERE order_id IS NOT NULL
        UNION SELECT order_id FROM payments WHERE id = ANY (ARRAY(SELECT payment_id FROM back)) AND order_id IS NOT NULL
        UNION SELECT order_id FROM delivery WHERE order_id IS NOT NULL
        UNION SELECT id FROM customer
    ) AS orders,
    ARRAY(SELECT id FROM payment UNION SELECT payment_id FROM back WHERE payment_id IS NOT NULL) AS payments,
    ARRAY(SELECT id FROM back) AS returns,
    ARRAY(SELECT id FROM delivery) AS deliveries,
    ARRAY(SELECT id FROM payouts WHERE merchant = $1 AND (key = $2 OR reference = $2 OR provider_id = $2)) AS payouts
