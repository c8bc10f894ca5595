SELECT name AS account, greatest(
    (SELECT max(at) FROM loose_activity WHERE merchant = $1 AND account = name AND callbacks > 0),
    (
        SELECT last_callback_at FROM activity WHERE merchant = $1 AND account = name AND last_callback_at IS NOT NULL
        ORDER BY quarter DESC LIMIT 1
    )
) AS last_callback_at
FROM unnest($2::text[]) AS name
