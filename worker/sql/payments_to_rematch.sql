SELECT merchant, account, provider, provider_id FROM payments
WHERE id = ANY ($2::bigint[] || ARRAY(
    SELECT early.id FROM (SELECT merchant, reference FROM attempts WHERE id = ANY ($1) OFFSET 0) AS attempt, LATERAL (
        SELECT id, merchant, order_id FROM payments WHERE reference = attempt.reference OFFSET 0
    ) AS early
    WHERE early.merchant = attempt.merchant AND early.order_id IS NULL
))
