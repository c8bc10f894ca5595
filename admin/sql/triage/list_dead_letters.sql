SELECT * FROM dead_letter_details
WHERE merchant = $1 AND state = $2 AND id > $3 AND ($5::text IS NULL OR cause = $5)
ORDER BY id LIMIT $4
