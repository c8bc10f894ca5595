-- Each id exists and is locked. An upsert finds it by its key, whatever the planner believes of the table.
INSERT INTO payments (
    id, merchant, provider, provider_id, alias, account, reference, amount, currency, fee, payer_fee, paid_at,
    reversed, conflicted, event_id, disposition, held_for, dismissed, order_id, credited
)
SELECT * FROM unnest(
    $1::bigint[], $2::text[], $3::text[], $4::text[], $5::text[], $6::text[], $7::text[], $8::bigint[], $9::text[],
    $10::bigint[], $11::bigint[], $12::timestamptz[], $13::boolean[], $14::boolean[], $15::bigint[], $16::text[],
    $17::text[], $18::boolean[], $19::bigint[], $20::bigint[]
)
ON CONFLICT (id) DO UPDATE SET
    alias = excluded.alias, account = excluded.account, reference = excluded.reference, fee = excluded.fee,
    payer_fee = excluded.payer_fee, paid_at = excluded.paid_at, reversed = excluded.reversed,
    conflicted = excluded.conflicted, disposition = excluded.disposition, held_for = excluded.held_for,
    dismissed = excluded.dismissed, order_id = excluded.order_id, credited = excluded.credited
