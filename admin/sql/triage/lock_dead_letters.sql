-- A second replay waits here, and then finds them closed.
SELECT id, kind, item, subject FROM dead_letter_details WHERE id = ANY ($1) AND state = 'open' ORDER BY id FOR NO KEY UPDATE
