SELECT account, provider, provider_id AS name FROM payments WHERE id = (SELECT payment_id FROM returns WHERE id = $1)
