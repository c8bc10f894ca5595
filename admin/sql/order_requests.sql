SELECT wanted.*, saved.id, saved.request FROM unnest($1::text[], $2::text[]) AS wanted (merchant, name), LATERAL (
    SELECT id, request FROM orders WHERE name = wanted.name AND merchant = wanted.merchant OFFSET 0
) AS saved
