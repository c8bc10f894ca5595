SELECT kind, name, provider_id, payment_id FROM settlement_lines WHERE id = ANY ($1)
