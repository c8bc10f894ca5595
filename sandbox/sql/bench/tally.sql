-- From the ledger's own entries, not from the totals that the product keeps of them.
SELECT *,
    (SELECT count(*) FROM fulfilments) AS fulfilments,
    (SELECT count(*) FROM deliveries WHERE state = 'done') AS delivered,
    (SELECT count(*) FROM exceptions WHERE state = 'open') AS exceptions,
    (SELECT count(*) FROM dead_letters WHERE state = 'open') AS dead_letters
FROM (
    SELECT count(*) FILTER (WHERE disposition = 'credited') AS credited, count(*) FILTER (WHERE disposition = 'held') AS held
    FROM payments
) AS claimed, (
    SELECT coalesce(sum(amount * ((credit = 'sales')::int - (debit = 'sales')::int)), 0)::bigint AS sales,
        coalesce(sum(amount * ((credit = 'suspense')::int - (debit = 'suspense')::int)), 0)::bigint AS suspense
    FROM ledger
) AS booked
