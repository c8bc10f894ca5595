SELECT * FROM returns WHERE awaits = ANY ($1) ORDER BY awaits FOR NO KEY UPDATE
