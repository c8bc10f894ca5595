-- $3 is the merchant's other accounts, so that what was stored under an earlier name counts.
-- Payments from before the first settlement that we were shown are not expected to have one.
WITH raised AS (
    SELECT subject, state, resolution FROM exceptions
    WHERE merchant = $1 AND kind = 'unsettled' AND starts_with(subject, $4)
),
since AS (
    SELECT greatest(
        min(settled_on) - 1,
        least((SELECT min(right(subject, 10)::date) FROM raised WHERE state = 'open'), ($6::timestamptz AT TIME ZONE $5)::date - $7::integer)
    )::timestamp AT TIME ZONE $5 AS at
    FROM settlements WHERE merchant = $1 AND provider = $2 AND account <> ALL ($3) HAVING count(*) > 0
),
overdue AS (
    SELECT $4 || currency || '/' || day AS subject, day, currency, count(*) AS payments, sum(amount)::bigint AS amount,
        min(coalesce(reference, provider_id)) AS example
    FROM unsettled_payments, to_char(created_at AT TIME ZONE $5, 'YYYY-MM-DD') AS day
    WHERE merchant = $1 AND provider = $2 AND account <> ALL ($3)
        AND created_at >= (SELECT at FROM since) AND created_at < $6
    GROUP BY day, currency
)
SELECT subject, day, currency, payments, amount, example
FROM overdue FULL JOIN (SELECT subject FROM raised WHERE state = 'open') AS open USING (subject)
WHERE subject NOT IN (SELECT subject FROM raised WHERE resolution <> 'settled')
