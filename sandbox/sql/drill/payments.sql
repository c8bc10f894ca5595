-- What the ledger holds for each payment. What the payment's own row says of its money is not trusted.
WITH sums AS (
    SELECT subject, min(currency) AS currency,
        sum(change) FILTER (WHERE account LIKE 'provider:%' AND purpose = 'payment') AS received,
        -sum(change) FILTER (WHERE account LIKE 'provider:%' AND purpose = 'fee') AS fee,
        -sum(change) FILTER (WHERE account LIKE 'provider:%' AND purpose IN ('refund', 'chargeback', 'reversal')) AS returned,
        -sum(change) FILTER (WHERE account = 'sales') AS sales,
        -sum(change) FILTER (WHERE account = 'suspense') AS suspense
    FROM ledger, LATERAL (VALUES (debit, amount), (credit, -amount)) AS side (account, change)
    GROUP BY subject
)
SELECT provider_id, orders.name AS "order", coalesce(sums.currency, payments.currency) AS currency,
    coalesce(received, 0)::bigint AS received, coalesce(sums.fee, 0)::bigint AS fee,
    coalesce(returned, 0)::bigint AS returned, coalesce(sales, 0)::bigint AS sales,
    coalesce(suspense, 0)::bigint AS suspense, dismissed,
    payments.id IN (
        SELECT payment_id FROM returns
        WHERE payment_id IS NOT NULL AND 'return:' || id IN (SELECT subject FROM exceptions WHERE state = 'open' AND kind = 'unresolved')
    ) AS refund_in_doubt,
    'payment:' || payments.id IN (SELECT subject FROM exceptions WHERE state = 'open') AS seen
FROM payments
LEFT JOIN sums ON subject = 'payment:' || payments.id
LEFT JOIN orders ON orders.id = order_id
