-- A report does not always say what kind of name it gives, so each is tried as every kind.
SELECT * FROM payments
WHERE id = ANY ($5::bigint[] || ARRAY(
    SELECT id FROM (
        SELECT id, merchant, provider FROM payments WHERE reference = ANY ($3::text[])
        UNION ALL
        SELECT id, merchant, provider FROM payments WHERE provider_id = ANY ($3::text[])
        UNION ALL
        SELECT id, merchant, provider FROM payments WHERE alias = ANY ($3::text[])
        UNION ALL
        SELECT payment_id, merchant, provider FROM returns WHERE provider_id = ANY ($4::text[])
        OFFSET 0
    ) AS named
    WHERE merchant = $1 AND provider = $2
))
ORDER BY id FOR NO KEY UPDATE
