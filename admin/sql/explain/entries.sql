SELECT booked_at, subject, purpose, debit, credit, amount, currency FROM ledger WHERE subject = ANY ($1) ORDER BY id
