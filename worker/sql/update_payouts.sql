UPDATE payouts SET (provider_id, fee, conflicted, state, cause, sends, first_sent_at) = (
    SELECT provider_id, fee, conflicted, state, cause, sends, first_sent_at
    FROM jsonb_populate_record(NULL::payouts, $2::jsonb -> (array_position($1, payouts.id) - 1))
)
WHERE id = ANY ($1)
