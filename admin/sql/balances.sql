SELECT account, currency, sum(debits)::text, sum(credits)::text
FROM ledger_totals WHERE folded IN (false, true) AND merchant = $1
GROUP BY account, currency ORDER BY currency, account
