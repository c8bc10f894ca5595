-- How much work is due ahead of whatever is added now, counted no further than $2.
SELECT (
    SELECT count(*) FROM (
        SELECT FROM calls WHERE lane >= 'delivery/' || $1 || '/' AND lane < 'delivery/' || $1 || '0' AND due_at <= now() LIMIT $2
    ) AS due
) + (
    SELECT coalesce(sum(cardinality(items)), 0) FROM (
        SELECT items FROM outbox WHERE kind IN ('event', 'fulfilment') AND tries = 0 LIMIT $2
    ) AS queued
)
