-- One pod at a time; the others skip their turn.
WITH loose AS (
    DELETE FROM loose_activity WHERE (SELECT pg_try_advisory_xact_lock('activity'::regclass::oid::bigint))
    RETURNING *
)
INSERT INTO activity (merchant, quarter, account, payments, repeats, last_callback_at)
SELECT merchant, date_bin('15 minutes', at, 'epoch'), account, sum(payments), sum(repeats), max(at) FILTER (WHERE callbacks > 0)
FROM loose GROUP BY 1, 2, 3
ON CONFLICT (merchant, quarter, account) DO UPDATE SET
    payments = activity.payments + excluded.payments,
    repeats = activity.repeats + excluded.repeats,
    last_callback_at = greatest(activity.last_callback_at, excluded.last_callback_at)
