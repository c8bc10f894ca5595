-- Work on a batch begins by deleting its row, so a deletion beyond one per row was rolled back and done again.
SELECT greatest(n_tup_del - (n_tup_ins - (SELECT count(*) FROM outbox)), 0)::float8,
    (SELECT deadlocks::float8 FROM pg_stat_database WHERE datname = current_database())
FROM pg_stat_user_tables WHERE relname = 'outbox'
