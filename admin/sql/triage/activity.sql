-- $2 holds the instants at which the chart's periods begin. Gives the number of each period that is not empty.
SELECT width_bucket(at, $2::timestamptz[]), sum(payments)::bigint, sum(repeats)::bigint
FROM (
    SELECT quarter, payments, repeats FROM activity WHERE merchant = $1 AND quarter >= ($2::timestamptz[])[1]
    UNION ALL
    SELECT at, payments, repeats FROM loose_activity WHERE merchant = $1 AND at >= ($2::timestamptz[])[1]
) AS counts (at, payments, repeats)
GROUP BY 1
