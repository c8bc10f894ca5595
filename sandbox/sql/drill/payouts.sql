WITH sums AS (
    SELECT subject, sum(CASE WHEN debit = 'payouts' THEN amount ELSE -amount END) AS paid
    FROM ledger WHERE 'payouts' IN (debit, credit) GROUP BY subject
)
SELECT key, state, coalesce(paid, 0)::bigint AS paid,
    'payout:' || id IN (SELECT subject FROM exceptions WHERE state = 'open') AS seen
FROM payouts LEFT JOIN sums ON subject = 'payout:' || id
