SELECT id, created_at < now() - make_interval(secs => $2) FROM deliveries WHERE id > $1 AND body IS NOT NULL ORDER BY id LIMIT $3
