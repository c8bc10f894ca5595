SELECT *, (SELECT name FROM settlements WHERE id = settlement_id) AS settlement
FROM settlement_lines
WHERE id = ANY ($5::bigint[] || ARRAY(
    SELECT id FROM settlement_lines WHERE payment_id = ANY ($1::bigint[])
    UNION ALL
    SELECT id FROM (
        SELECT id, merchant, kind, settlement_id FROM settlement_lines WHERE name = ANY ($2::text[]) AND state <> 'matched'
        UNION ALL
        SELECT id, merchant, kind, settlement_id FROM settlement_lines WHERE provider_id = ANY ($2::text[]) AND state <> 'matched'
        OFFSET 0
    ) AS waiting
    -- A fee or an adjustment waits for no payment, so its name matters only within its own batch.
    WHERE merchant = ANY ($6::text[]) AND (kind IN ('payment', 'return') OR settlement_id = ANY ($4::bigint[]))
    UNION ALL
    SELECT claimed.id FROM (SELECT DISTINCT * FROM unnest($3::text[], $4::bigint[])) AS claim (name, settlement_id), LATERAL (
        SELECT id FROM settlement_lines WHERE name = claim.name AND settlement_id = claim.settlement_id OFFSET 0
    ) AS claimed
))
ORDER BY id FOR NO KEY UPDATE
