-- The delete is the claim: it holds only if the work's own transaction commits.
-- A batch that another pod holds is skipped, and the relay covers that pod's failure.
DELETE FROM outbox
WHERE id = ANY (ARRAY(SELECT id FROM outbox WHERE id = ANY ($1) FOR UPDATE SKIP LOCKED))
RETURNING kind, surge, items, weight, tries, trace
