WITH booked AS (
    SELECT subject, merchant, currency,
        sum(amount * ((debit = 'payouts')::int - (credit = 'payouts')::int)) AS paid,
        sum(amount * ((debit = 'payouts_in_flight')::int - (credit = 'payouts_in_flight')::int)) AS in_flight
    FROM ledger WHERE subject LIKE 'payout:%' GROUP BY subject, merchant, currency
)
SELECT format('%s: payout %s is %s, with %s paid and %s in flight in the ledger',
    merchant, coalesce(key, subject), coalesce(state, 'missing'), coalesce(paid, 0), coalesce(in_flight, 0))
FROM (SELECT 'payout:' || id AS subject, * FROM payouts) AS payouts FULL JOIN booked USING (subject, merchant, currency)
WHERE (coalesce(paid, 0), coalesce(in_flight, 0))
    IS DISTINCT FROM (amount * (state = 'succeeded')::int, amount * (state = 'accepted')::int)
