SELECT gauge.name, jsonb_build_object('merchant', merchants.name) || gauge.labels, coalesce(gauge.value, 0)::float8
FROM merchants,
LATERAL (
    SELECT count(*) AS payouts, extract(epoch FROM now() - min(first_sent_at)) AS age
    FROM (
        SELECT first_sent_at FROM payouts WHERE merchant = merchants.name AND state = 'unknown'
        ORDER BY first_sent_at LIMIT $2
    ) AS first
) AS unknown,
LATERAL (
    VALUES ('unknown_payouts', '{}'::jsonb, unknown.payouts::numeric), ('unknown_payout.age', '{}', unknown.age),
        ('outgoing_paused', '{}', outgoing_paused::integer)
    UNION ALL
    SELECT 'dead_letters', '{}', count(*)
    FROM (SELECT FROM dead_letters WHERE merchant = merchants.name AND state = 'open' LIMIT $2) AS first
    UNION ALL
    SELECT 'exceptions', jsonb_build_object('kind', kind), count(*)
    FROM (SELECT kind FROM exceptions WHERE merchant = merchants.name AND state = 'open' ORDER BY id LIMIT $2) AS first
    GROUP BY kind
    UNION ALL
    SELECT 'held_money', jsonb_build_object('currency', currency), sum(credits - debits)
    FROM ledger_totals WHERE merchant = merchants.name AND account = 'suspense'
    GROUP BY currency
) AS gauge (name, labels, value)
WHERE merchants.name = ANY ($1)
