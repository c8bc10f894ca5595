SELECT id, CASE
    WHEN state IN ('pending', 'unknown', 'accepted') THEN format('It is %s.', state)
    ELSE (
        SELECT format('Exception %s is open.', id) FROM exceptions
        WHERE subject = 'payout:' || payouts.id AND state = 'open' LIMIT 1
    )
END
FROM payouts WHERE id = ANY ($1) ORDER BY id FOR NO KEY UPDATE
