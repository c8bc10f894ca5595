SELECT format('%s: refunds asked of payment %s:%s come to %s, more than its %s',
    payments.merchant, payments.provider, payments.provider_id, sum(returns.amount), payments.amount)
FROM returns JOIN payments ON payments.id = payment_id
WHERE key IS NOT NULL AND state NOT IN ('refused', 'failed')
GROUP BY payments.id HAVING sum(returns.amount) > payments.amount
