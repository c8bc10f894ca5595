-- With the count beside them, the two ids come from the index on time, not from a walk along the primary key.
SELECT count(*), coalesce(min(id), 1), coalesce(max(id), 0)
FROM ledger WHERE merchant = $1 AND booked_at >= $2 AND booked_at < $3
