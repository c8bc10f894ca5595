WITH unfinished (merchant, subject, name, state) AS (
    SELECT merchant, 'delivery:' || id, 'delivery ' || key, state FROM deliveries
    WHERE state IN ('pending', 'uncertain', 'dead')
    UNION ALL
    SELECT merchant, 'payout:' || id, 'payout ' || key, state FROM payouts WHERE state IN ('pending', 'unknown', 'accepted')
    UNION ALL
    SELECT merchant, 'return:' || id, 'refund ' || coalesce(key, provider_id), state FROM returns
    WHERE state IN ('pending', 'unknown')
),
watched (subject) AS (
    SELECT subject FROM calls
    UNION SELECT subject FROM exceptions WHERE state = 'open'
    UNION SELECT 'delivery:' || item FROM dead_letters WHERE kind = 'delivery' AND state <> 'replayed'
)
SELECT format('%s: %s is %s, with no call due, open exception or dead letter', merchant, name, state)
FROM unfinished WHERE NOT EXISTS (SELECT FROM watched WHERE watched.subject = unfinished.subject)
