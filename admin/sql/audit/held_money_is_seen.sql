SELECT format('%s: payment %s:%s is held, but has no open exception', merchant, provider, provider_id)
FROM payments
WHERE disposition = 'held' AND NOT dismissed AND NOT reversed
    AND amount > (SELECT coalesce(sum(amount), 0) FROM returns WHERE payment_id = payments.id AND state NOT IN ('refused', 'failed'))
    AND NOT EXISTS (SELECT FROM exceptions WHERE subject = 'payment:' || payments.id AND kind = held_for AND state = 'open')
