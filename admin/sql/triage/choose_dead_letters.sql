-- Newest first, so that a replay of a cause never meets the letters that it has itself given rise to.
SELECT id, CASE WHEN kind = 'event' THEN (SELECT octet_length(body) FROM events WHERE id = item) END AS bytes
FROM dead_letters
WHERE merchant = $1 AND ($2::bigint[] IS NULL OR id = ANY ($2))
    AND ($3::text IS NULL OR (state = 'open' AND cause = $3)) AND ($4::bigint IS NULL OR id < $4)
ORDER BY id DESC LIMIT $5
