-- One pod at a time; the others skip their turn. Readers see the sums either before or after, and both are right.
WITH loose AS (
    DELETE FROM ledger_totals
    WHERE (SELECT pg_try_advisory_xact_lock('ledger_totals'::regclass::oid::bigint)) AND NOT folded
    RETURNING *
)
INSERT INTO ledger_totals AS totals (folded, merchant, day, account, currency, purpose, debits, credits)
SELECT true, merchant, day, account, currency, purpose, sum(debits), sum(credits)
FROM loose GROUP BY merchant, day, account, currency, purpose
ON CONFLICT (merchant, day, account, currency, purpose) WHERE folded
DO UPDATE SET debits = totals.debits + excluded.debits, credits = totals.credits + excluded.credits
