-- The rules may have closed it already, in their own word. The person's action replaces that.
UPDATE exceptions SET state = 'resolved', closed_at = coalesce(closed_at, now()), resolution = $2 WHERE id = $1
