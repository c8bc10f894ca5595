-- An account that has never called has been silent since its merchant's first start.
SELECT 'callback.silence', to_jsonb(wanted), extract(epoch FROM now() - coalesce(
    (SELECT at FROM last_callbacks WHERE merchant = wanted.merchant AND account = wanted.account),
    (SELECT first_started_at FROM merchants WHERE name = wanted.merchant),
    now()
))::float8
FROM unnest($1::text[], $2::text[]) AS wanted (merchant, account)
