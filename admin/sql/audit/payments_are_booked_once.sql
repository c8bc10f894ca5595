-- Works out each payment's balances from its rows alone, apart from the rules that booked them.
WITH back AS (SELECT payment_id, sum(amount) AS amount FROM returns WHERE state = 'succeeded' GROUP BY payment_id),
expected AS (
    SELECT 'payment:' || id AS subject, merchant, currency, provider || ':' || provider_id AS name, credited,
        CASE WHEN disposition = 'held' THEN payments.amount ELSE 0 END AS held,
        greatest(back.amount, CASE WHEN reversed THEN payments.amount ELSE 0 END) AS returned
    FROM payments LEFT JOIN back ON payment_id = id WHERE disposition <> 'foreign'
),
booked AS (
    SELECT subject, merchant, currency,
        sum(amount * ((credit = 'sales')::int - (debit = 'sales')::int)) AS sales,
        sum(amount * ((credit = 'suspense')::int - (debit = 'suspense')::int)) AS suspense,
        sum(amount * ((debit IN ('refunds', 'chargebacks'))::int - (credit IN ('refunds', 'chargebacks'))::int)) AS lost
    FROM ledger WHERE subject LIKE 'payment:%' GROUP BY subject, merchant, currency
)
SELECT format('%s: %s has sales %s, suspense %s and returns %s in the ledger', merchant, coalesce(name, subject),
    coalesce(sales, 0), coalesce(suspense, 0), coalesce(lost, 0))
FROM expected FULL JOIN booked USING (subject, merchant, currency)
WHERE (sales, suspense, lost) IS DISTINCT FROM (credited, greatest(held - returned, 0), greatest(returned - held, 0))
    OR name IS NULL
