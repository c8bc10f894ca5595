WITH due AS MATERIALIZED (
    SELECT array_agg(id) AS ids, array_agg(id) FILTER (WHERE lease IS NOT NULL) AS lapsed
    FROM unnest($1::text[], $2::bigint[]) AS free (lane, room), LATERAL (
        SELECT id, lease FROM calls WHERE calls.lane = free.lane AND due_at <= now()
        ORDER BY due_at LIMIT room FOR UPDATE SKIP LOCKED
    ) AS waiting
)
UPDATE calls SET lease = $3, due_at = clock_timestamp() + make_interval(secs => $4), again = false
WHERE id = ANY ((SELECT ids FROM due)::bigint[])
RETURNING id, lane, subject, lease, tries, progress, trace, created_at, unclear_since, now() AS leased_at,
    coalesce(id = ANY ((SELECT lapsed FROM due)::bigint[]), false) AS interrupted
