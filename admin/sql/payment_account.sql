SELECT account FROM payments WHERE provider_id = $3 AND merchant = $1 AND provider = $2 AND disposition <> 'foreign'
