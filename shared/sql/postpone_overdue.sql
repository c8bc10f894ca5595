-- Moving the due time keeps other relays from publishing the same batches.
UPDATE outbox SET due_at = now() + make_interval(secs => $2)
WHERE id = ANY (ARRAY(
    SELECT id FROM outbox WHERE kind = $1 AND surge = $4 AND due_at <= now()
    ORDER BY due_at LIMIT $3 FOR UPDATE SKIP LOCKED
))
RETURNING id, kind, surge, weight, trace
