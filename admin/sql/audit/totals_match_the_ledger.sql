SELECT format('%s: the totals of %s in %s differ from its entries', merchant, account, currency)
FROM (
    SELECT merchant, debit AS account, currency, sum(amount) AS debits, 0 AS credits FROM ledger GROUP BY 1, 2, 3
    UNION ALL SELECT merchant, credit, currency, 0, sum(amount) FROM ledger GROUP BY 1, 2, 3
    UNION ALL SELECT merchant, account, currency, -debits, -credits FROM ledger_totals
) AS both_ways
GROUP BY merchant, account, currency HAVING sum(debits) <> 0 OR sum(credits) <> 0
