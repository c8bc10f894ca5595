INSERT INTO last_callbacks (merchant, account, at)
SELECT DISTINCT merchant, account, now() FROM unnest($1::text[], $2::text[]) AS heard (merchant, account) ORDER BY 1, 2
ON CONFLICT (merchant, account) DO UPDATE SET at = excluded.at
