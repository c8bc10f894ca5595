INSERT INTO outbox (kind, items, weight, tries, due_at, trace)
VALUES ($1, $2, $3, $4, now() + make_interval(secs => $5), $6)
RETURNING id, kind, weight, trace
