-- Keeps the state still while deliveries are stopped or revived for it.
SELECT id FROM orders WHERE id = ANY ($1) AND state = $2 ORDER BY id FOR NO KEY UPDATE
