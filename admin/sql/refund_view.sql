SELECT key, reference, provider_id, amount, currency, state, cause, created_at,
    (SELECT provider || ':' || provider_id FROM payments WHERE id = payment_id) AS payment
FROM returns WHERE key = $2 AND merchant = $1
