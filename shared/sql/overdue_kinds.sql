SELECT wanted.kind FROM unnest($1::text[]) AS wanted (kind)
WHERE (SELECT min(due_at) FROM outbox WHERE outbox.kind = wanted.kind) <= now()
