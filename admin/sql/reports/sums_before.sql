-- Whole UTC days come from the totals, up to the midnight $3 that is nearest to the moment $2.
-- Only the entries between the two are read, and are added or taken off.
SELECT account, currency, purpose, sum(debits)::text, sum(credits)::text FROM (
    SELECT account, currency, purpose, debits, credits FROM ledger_totals
    WHERE folded IN (false, true) AND merchant = $1 AND day < ($3::timestamptz AT TIME ZONE 'UTC')::date
    UNION ALL
    SELECT side.account, currency, purpose, side.debits, side.credits
    FROM ledger, LATERAL (SELECT CASE WHEN booked_at >= $3 THEN amount ELSE -amount END) AS edge (signed),
        LATERAL (VALUES (debit, signed, 0), (credit, 0, signed)) AS side (account, debits, credits)
    WHERE $2::timestamptz <> $3 AND merchant = $1 AND booked_at >= least($2, $3) AND booked_at < greatest($2, $3)
) AS parts
GROUP BY account, currency, purpose
