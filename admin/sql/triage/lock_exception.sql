-- A second click waits here, and then finds it resolved.
SELECT * FROM exception_details WHERE id = $1 FOR NO KEY UPDATE
