SELECT wanted.kind, either.surge FROM unnest($1::text[]) AS wanted (kind), (VALUES (false), (true)) AS either (surge)
WHERE (SELECT min(due_at) FROM outbox WHERE outbox.kind = wanted.kind AND outbox.surge = either.surge) <= now()
