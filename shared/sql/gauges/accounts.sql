-- An account that has never called has been silent since its merchant's first start.
WITH unfolded AS MATERIALIZED (
    SELECT merchant, account, max(at) AS at FROM loose_activity WHERE callbacks > 0 GROUP BY merchant, account
)
SELECT 'callback.silence', to_jsonb(wanted), extract(epoch FROM now() - coalesce(
    (SELECT at FROM unfolded WHERE merchant = wanted.merchant AND account = wanted.account),
    (
        SELECT last_callback_at FROM activity
        WHERE merchant = wanted.merchant AND account = wanted.account AND last_callback_at IS NOT NULL
        ORDER BY quarter DESC LIMIT 1
    ),
    (SELECT first_started_at FROM merchants WHERE name = wanted.merchant),
    now()
))::float8
FROM unnest($1::text[], $2::text[]) AS wanted (merchant, account)
