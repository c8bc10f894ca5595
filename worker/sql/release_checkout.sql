UPDATE attempts SET checkout_leased_until = NULL,
    checkout_id = coalesce(checkout_id, $2),
    checkout_instructions = coalesce(checkout_instructions, $3),
    checkout_first_sent_at = CASE WHEN NOT $4 THEN checkout_first_sent_at END
WHERE id = $1
