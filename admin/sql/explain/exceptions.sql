SELECT * FROM exception_details
WHERE id = ANY (
    ARRAY(SELECT id FROM exceptions WHERE subject = ANY ($2) AND merchant = $1 AND state = 'open')
    || ARRAY(SELECT id FROM exceptions WHERE reference = ANY ($3) AND merchant = $1 LIMIT $4)
)
ORDER BY id
