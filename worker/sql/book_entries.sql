INSERT INTO ledger (merchant, subject, purpose, debit, credit, amount, currency)
SELECT * FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::text[], $6::bigint[], $7::text[])
