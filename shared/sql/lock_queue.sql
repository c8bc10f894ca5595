-- The transaction stands idle for as long as the broker may take to delete the queue and declare it again.
SELECT pg_try_advisory_xact_lock(hashtextextended('queue/' || $1, 0))
FROM set_config('idle_in_transaction_session_timeout', '30s', true)
