UPDATE payouts SET recipient = NULL, narration = NULL WHERE id = ANY ($1)
