INSERT INTO payouts (merchant, key, reference, provider, account, amount, currency, recipient, narration, request)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
RETURNING *
