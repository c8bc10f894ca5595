WITH held AS (
    SELECT 'line:' || id AS subject, merchant, currency, name, net, objection, dismissed
    FROM settlement_lines WHERE state = 'held'
),
booked AS (
    SELECT subject, merchant, currency,
        sum(amount * ((credit = 'suspense')::int - (debit = 'suspense')::int)) AS suspense
    FROM ledger WHERE subject LIKE 'line:%' GROUP BY subject, merchant, currency
)
SELECT format('%s: settlement line %s holds %s, with %s in suspense',
    merchant, coalesce(name, subject), coalesce(net, 0), coalesce(suspense, 0))
FROM held FULL JOIN booked USING (subject, merchant, currency) WHERE coalesce(net, 0) <> coalesce(suspense, 0)
UNION ALL
SELECT format('%s: settlement line %s is held, but has no open exception', merchant, name)
FROM held
WHERE NOT dismissed
    AND NOT EXISTS (SELECT FROM exceptions WHERE subject = held.subject AND kind = objection AND state = 'open')
