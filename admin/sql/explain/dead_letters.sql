WITH mentioning AS MATERIALIZED (SELECT id, merchant FROM dead_letters WHERE mentions && $3 AND mentions IS NOT NULL)
SELECT * FROM dead_letter_details
WHERE id = ANY (
    ARRAY(SELECT id FROM dead_letter_details WHERE item = ANY ($4) AND subject = ANY ($2))
    || ARRAY(SELECT id FROM mentioning WHERE merchant = $1 ORDER BY id DESC LIMIT $5)
)
ORDER BY id
