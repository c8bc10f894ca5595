-- No ON CONFLICT: if a rival has claimed one, this whole decision was made on stale books and must be made again.
INSERT INTO settlement_lines (
    id, settlement_id, merchant, provider, account, kind, name, provider_id, nth, amount, fee, net, currency,
    payment_id, return_id, state, objection, dismissed, conflicted
)
SELECT * FROM unnest(
    $1::bigint[], $2::bigint[], $3::text[], $4::text[], $5::text[], $6::text[], $7::text[], $8::text[], $9::integer[],
    $10::bigint[], $11::bigint[], $12::bigint[], $13::text[], $14::bigint[], $15::bigint[], $16::text[], $17::text[],
    $18::boolean[], $19::boolean[]
)
