-- A row that live work holds is left for the next pass, so nothing waits for anything.
WITH deleted AS (
    DELETE FROM events WHERE id = ANY (ARRAY(SELECT id FROM events WHERE id = ANY ($1) FOR UPDATE SKIP LOCKED))
    RETURNING id, fingerprint
),
repeated AS (DELETE FROM repeats WHERE fingerprint = ANY (ARRAY(SELECT fingerprint FROM deleted)))
SELECT id FROM deleted
