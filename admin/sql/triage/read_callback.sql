SELECT id, account, provider, received_at, body FROM events WHERE id = $2 AND merchant = $1
