SELECT found.* FROM unnest($1::text[], $2::text[]) AS wanted (merchant, reference), LATERAL (
    SELECT id, order_id, merchant, reference, account, provider, created_at FROM attempts
    WHERE reference = wanted.reference AND merchant = wanted.merchant OFFSET 0
) AS found
