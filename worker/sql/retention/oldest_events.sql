SELECT id, received_at < now() - make_interval(secs => $2) FROM events WHERE id > $1 ORDER BY id LIMIT $3
