SELECT wanted.*, saved.id, saved.request FROM unnest($1::text[], $2::text[]) AS wanted (merchant, reference), LATERAL (
    SELECT id, request FROM attempts WHERE reference = wanted.reference AND merchant = wanted.merchant OFFSET 0
) AS saved
