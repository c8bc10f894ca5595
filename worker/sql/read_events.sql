SELECT id, merchant, account, provider, body_is_signed, received_at, body FROM events WHERE id = ANY ($1) ORDER BY id
