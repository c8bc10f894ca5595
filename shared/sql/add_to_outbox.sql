INSERT INTO outbox (kind, items, weight, tries, due_at, trace, surge)
VALUES ($1, $2, $3, $4, now() + make_interval(secs => $5), $6, $7)
RETURNING id, kind, surge, weight, trace
