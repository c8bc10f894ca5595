-- As things stood at the moment $2: a line that was imported later does not count.
SELECT account, currency, cardinality($3::timestamptz[]) - width_bucket(paid_at, $3) AS age, count(*), sum(amount)::text
FROM payments
WHERE merchant = $1 AND created_at >= $4 AND created_at < $2 AND disposition <> 'foreign' AND NOT reversed
    AND NOT EXISTS (
        SELECT FROM settlement_lines AS line
        WHERE line.payment_id = payments.id AND line.kind = 'payment' AND line.state = 'matched' AND line.created_at < $2
    )
GROUP BY account, currency, age ORDER BY currency, account, age
