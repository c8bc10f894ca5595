-- A fee that the payer bore is credited with the payment, under another purpose.
WITH expected AS (
    SELECT 'payment:' || payments.id AS subject, payments.merchant,
        payments.provider || ':' || payments.provider_id AS name, coalesce(line.fee, payments.fee, payer_fee, 0) AS fee
    FROM payments LEFT JOIN settlement_lines AS line
        ON payment_id = payments.id AND kind = 'payment' AND state = 'matched' AND line.currency = payments.currency
    WHERE disposition <> 'foreign'
),
booked AS (
    SELECT subject, sum(amount * ((debit = 'fees')::int - (credit = 'fees')::int)) AS fees
    FROM ledger WHERE subject LIKE 'payment:%' AND purpose = 'fee' GROUP BY subject
)
SELECT format('%s: %s has a fee of %s, and %s in the ledger', merchant, name, fee, coalesce(fees, 0))
FROM expected LEFT JOIN booked USING (subject) WHERE fee <> coalesce(fees, 0)
