SELECT id, at, actor, what, subject, name_of(subject) AS reference, detail FROM history
WHERE merchant = $1 AND actor IS NOT NULL AND ($2::bigint = 0 OR id < $2) AND ($4::text IS NULL OR actor = $4)
ORDER BY id DESC LIMIT $3
