SELECT id, account, events.received_at, repeats, last_repeated_at
FROM events, LATERAL (
    SELECT coalesce(sum(times), 0) AS repeats, max(received_at) AS last_repeated_at
    FROM repeats WHERE fingerprint = events.fingerprint
) AS repeated
WHERE id = ANY ($1) ORDER BY id
