-- One snapshot, so work cannot slip between the tables. While there is any, this stops at the first row of it.
SELECT NOT EXISTS (SELECT FROM outbox WHERE kind <> 'review' OR due_at <= now())
    AND NOT EXISTS (SELECT FROM calls WHERE lease IS NOT NULL OR due_at <= now() OR lane LIKE 'delivery/%')
