SELECT pg_advisory_xact_lock(hashtextextended('payouts/' || $1, 0))
