-- Each index is read from the prefix on, for a bounded way, since other merchants' names are among them.
SELECT DISTINCT ON (name) * FROM (
    (SELECT merchant, name, 1 AS rank, 'order' AS kind, amount, currency, created_at
        FROM orders WHERE name >= $2 ORDER BY name LIMIT $3)
    UNION ALL (SELECT merchant, reference, 2, 'payment', amount, currency, created_at
        FROM payments WHERE reference >= $2 ORDER BY reference LIMIT $3)
    UNION ALL (SELECT merchant, provider_id, 3, 'payment', amount, currency, created_at
        FROM payments WHERE provider_id >= $2 ORDER BY provider_id LIMIT $3)
    UNION ALL (SELECT merchant, reference, 4, 'attempt', NULL, NULL, created_at
        FROM attempts WHERE reference >= $2 ORDER BY reference LIMIT $3)
    UNION ALL (SELECT merchant, key, 5, 'payout', amount, currency, created_at
        FROM payouts WHERE key >= $2 ORDER BY key LIMIT $3)
    UNION ALL (SELECT merchant, key, 6, 'refund', amount, currency, created_at
        FROM returns WHERE key >= $2 ORDER BY key LIMIT $3)
) AS near
WHERE merchant = $1 AND starts_with(name, $2)
ORDER BY name, rank LIMIT $4
