SELECT format('%s: payment %s:%s is credited, but matches no attempt and nobody accepted it', merchant, provider, provider_id)
FROM payments
WHERE disposition = 'credited'
    AND NOT EXISTS (
        SELECT FROM attempts JOIN orders ON orders.id = attempts.order_id
        WHERE (attempts.merchant, attempts.reference, attempts.provider, attempts.order_id)
                = (payments.merchant, payments.reference, payments.provider, payments.order_id)
            AND (orders.amount, orders.currency) = (payments.credited, payments.currency)
            AND (payments.amount = payments.credited OR payments.payer_fee IS NOT NULL)
    )
    AND NOT EXISTS (SELECT FROM history WHERE subject = 'payment:' || payments.id AND what = 'decision')
