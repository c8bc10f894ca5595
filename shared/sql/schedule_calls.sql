-- Asking again brings a waiting call forward, and makes one that is under way run once more.
INSERT INTO calls (lane, subject, due_at, trace)
SELECT lane, subject, now() + make_interval(secs => min(wait)), $5::text
FROM unnest($1::text[], $2::text[], $3::float8[]) AS wanted (lane, subject, wait)
GROUP BY subject, lane ORDER BY subject, lane
ON CONFLICT (subject, lane) DO UPDATE SET
    again = calls.lease IS NOT NULL,
    due_at = CASE WHEN calls.lease IS NULL THEN least(calls.due_at, excluded.due_at) ELSE calls.due_at END
WHERE $4
