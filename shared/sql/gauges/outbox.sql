-- A review is written long before it is due, so it is not work that waits.
SELECT gauge.name, jsonb_build_object('kind', wanted.kind), coalesce(gauge.value, 0)::float8
FROM unnest($1::text[]) AS wanted (kind),
LATERAL (
    SELECT sum(cardinality(items)) AS items, extract(epoch FROM now() - min(created_at)) AS age
    FROM (SELECT items, created_at FROM outbox WHERE outbox.kind = wanted.kind ORDER BY surge, due_at LIMIT $2) AS first
) AS waiting,
LATERAL (VALUES ('work.pending', waiting.items), ('work.age', waiting.age)) AS gauge (name, value)
WHERE wanted.kind <> 'review'
