SELECT account, provider, provider_id AS name FROM payments WHERE id = $1
