INSERT INTO returns (
    id, payment_id, awaits, merchant, provider, account, kind, provider_id, key, reference, amount, currency,
    state, cause, sends, first_sent_at, cleared_to_send
)
SELECT id, payment_id, awaits, merchant, provider, account, kind, provider_id, key, reference, amount, currency,
    state, cause, sends, first_sent_at, cleared_to_send
FROM jsonb_populate_recordset(NULL::returns, $1)
ON CONFLICT (id) DO UPDATE SET
    payment_id = excluded.payment_id, awaits = excluded.awaits, provider_id = excluded.provider_id, key = excluded.key,
    reference = excluded.reference, amount = excluded.amount, state = excluded.state, cause = excluded.cause,
    sends = excluded.sends, first_sent_at = excluded.first_sent_at, cleared_to_send = excluded.cleared_to_send
