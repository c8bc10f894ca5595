INSERT INTO outbox (kind, items, weight, tries, due_at)
VALUES ($1, $2, $3, $4, now() + make_interval(secs => $5))
RETURNING id, kind, weight
