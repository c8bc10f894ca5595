-- From the ledger, so that it is as things stood at the moment $2, and adds up to the balance of suspense then.
SELECT 'suspense', currency, cardinality($3::timestamptz[]) - width_bucket(since, $3) AS age, count(*), sum(amount)::text
FROM (
    SELECT currency, min(booked_at) AS since, sum(CASE WHEN credit = 'suspense' THEN amount ELSE -amount END) AS amount
    FROM ledger WHERE merchant = $1 AND (debit = 'suspense' OR credit = 'suspense') AND booked_at < $2
    GROUP BY subject, currency
) AS held
WHERE amount <> 0
GROUP BY currency, age ORDER BY currency, age
