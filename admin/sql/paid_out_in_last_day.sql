-- Payouts under a name that is no longer configured count too, so that a rename does not reset the limit.
SELECT coalesce(sum(amount), 0)::bigint FROM payouts
WHERE merchant = $1 AND created_at > now() - interval '24 hours' AND currency = $2
    AND (account = $3 OR account <> ALL ($4)) AND state NOT IN ('refused', 'failed', 'reversed')
