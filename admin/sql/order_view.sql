-- One statement, so that the parts agree with each other.
SELECT state, amount, currency, items,
    (
        SELECT coalesce(json_agg(json_build_object('reference', reference, 'state', state) ORDER BY id), '[]')
        FROM attempt_states WHERE order_id = orders.id
    ) AS attempts,
    (
        SELECT coalesce(json_agg(json_build_object(
            'id', provider || ':' || provider_id, 'provider_id', provider_id, 'account', account,
            'reference', reference, 'amount', amount, 'currency', currency, 'fee', fee,
            'disposition', disposition, 'held_for', held_for, 'credited', credited,
            'refunded', greatest(back.refunded, CASE WHEN reversed THEN amount - back.charged_back END),
            'charged_back', back.charged_back
        ) ORDER BY id), '[]')
        FROM payments, LATERAL (
            SELECT coalesce(sum(amount) FILTER (WHERE kind = 'refund'), 0) AS refunded,
                coalesce(sum(amount) FILTER (WHERE kind = 'dispute'), 0) AS charged_back
            FROM returns WHERE payment_id = payments.id AND state = 'succeeded'
        ) AS back
        WHERE order_id = orders.id
    ) AS payments,
    (
        SELECT coalesce(json_object_agg(item, coalesce(
            (SELECT state FROM deliveries WHERE order_id = orders.id AND item = fulfilments.item), 'done'
        )), '{}')
        FROM fulfilments WHERE order_id = orders.id
    ) AS fulfilments
FROM orders WHERE name = $2 AND merchant = $1
