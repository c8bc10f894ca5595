SELECT coalesce(payments.reference, payouts.key, subject) AS reference, purpose, debit, credit, ledger.amount, ledger.currency
FROM ledger
LEFT JOIN payments ON subject = 'payment:' || payments.id
LEFT JOIN payouts ON subject = 'payout:' || payouts.id
ORDER BY ledger.id
