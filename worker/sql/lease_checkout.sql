-- Gives when an earlier request may have been sent, if one was.
WITH free AS (
    SELECT checkout_first_sent_at FROM attempts
    WHERE id = $1 AND checkout_instructions IS NULL AND coalesce(checkout_leased_until < now(), true)
    FOR NO KEY UPDATE
)
UPDATE attempts SET checkout_leased_until = now() + make_interval(secs => $2),
    checkout_first_sent_at = coalesce(attempts.checkout_first_sent_at, now())
FROM free WHERE id = $1
RETURNING free.checkout_first_sent_at
