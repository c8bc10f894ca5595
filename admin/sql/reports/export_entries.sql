-- Only names that can no longer change, so that an entry reads the same in every export. A payment's order and
-- reference are fixed once it is credited; a payout's id at the provider may arrive after its first entry.
SELECT entry.id, booked_at, purpose, debit, credit, entry.amount, entry.currency,
    CASE WHEN payment.is_credited THEN (SELECT name FROM orders WHERE id = payment.order_id) END AS order_name,
    coalesce(
        CASE WHEN payment.is_credited THEN payment.reference ELSE payment.first_reference END, payout.reference, line.name
    ) AS reference,
    payment.provider_id, payout.key AS payout_key,
    (SELECT name FROM settlements WHERE id = CASE kind WHEN 'settlement' THEN number ELSE line.settlement_id END) AS settlement_id
FROM (
    SELECT *, split_part(subject, ':', 1) AS kind, substring(subject FROM ':([0-9]{1,18})$')::bigint AS number
    FROM ledger WHERE id >= $4 AND id <= $5 ORDER BY id OFFSET 0
) AS entry
LEFT JOIN LATERAL (
    SELECT provider_id, reference, first_reference, order_id, entry.credit = 'sales' OR EXISTS (
        SELECT FROM ledger WHERE subject = entry.subject AND credit = 'sales' AND booked_at <= entry.booked_at
    ) AS is_credited
    FROM payments WHERE entry.kind = 'payment' AND id = number OFFSET 0
) AS payment ON true
LEFT JOIN LATERAL (SELECT key, reference FROM payouts WHERE entry.kind = 'payout' AND id = number OFFSET 0) AS payout ON true
LEFT JOIN LATERAL (
    SELECT name, settlement_id FROM settlement_lines WHERE entry.kind = 'line' AND id = number OFFSET 0
) AS line ON true
WHERE merchant = $1 AND booked_at >= $2 AND booked_at < $3
ORDER BY entry.id
