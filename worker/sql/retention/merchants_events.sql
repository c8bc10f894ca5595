SELECT id, account, provider, body FROM events WHERE merchant = $1
