-- The empty update locks a batch that is already there, in one order everywhere, and returns it.
INSERT INTO settlements (merchant, provider, account, name, currency, settled_on)
SELECT $1, $2, $3, * FROM unnest($4::text[], $5::text[], $6::date[]) AS batch (name, currency, settled_on)
ORDER BY name, currency
ON CONFLICT (name, merchant, provider, currency) DO UPDATE SET lines = settlements.lines
RETURNING *
