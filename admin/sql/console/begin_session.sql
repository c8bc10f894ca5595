WITH expired AS (DELETE FROM sessions WHERE expires_at < now())
INSERT INTO sessions (fingerprint, seal, expires_at) VALUES ($1, $2, now() + make_interval(secs => $3))
