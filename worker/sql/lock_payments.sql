-- Locked in one order everywhere, so that two batches cannot deadlock.
SELECT * FROM payments
WHERE id = ANY (ARRAY(
    SELECT found.id
    FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::text[]) AS named (merchant, provider, id, reference, alias),
    LATERAL (
        SELECT id FROM payments AS p
        WHERE named.id IS NOT NULL AND provider_id = named.id AND p.merchant = named.merchant AND p.provider = named.provider
        UNION ALL
        SELECT id FROM (SELECT * FROM payments WHERE reference = named.reference OFFSET 0) AS p
        WHERE named.reference IS NOT NULL AND p.merchant = named.merchant AND p.provider = named.provider
        UNION ALL
        SELECT id FROM (SELECT * FROM payments WHERE alias = named.alias OFFSET 0) AS p
        WHERE named.alias IS NOT NULL AND p.merchant = named.merchant AND p.provider = named.provider
        OFFSET 0
    ) AS found
))
ORDER BY id FOR NO KEY UPDATE
