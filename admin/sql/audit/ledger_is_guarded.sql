SELECT 'the ledger has no working trigger ' || wanted
FROM unnest(ARRAY['append_only', 'add_to_totals']) AS wanted
WHERE NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = 'ledger'::regclass AND tgname = wanted AND tgenabled IN ('O', 'A'))
