SELECT coalesce(sum(CASE WHEN debit = 'bank' THEN amount ELSE -amount END), 0)::bigint FROM ledger WHERE 'bank' IN (debit, credit)
