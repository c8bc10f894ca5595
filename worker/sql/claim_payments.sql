-- No ON CONFLICT: if a rival has claimed one, this whole decision was made on stale books and must be made again.
WITH counted AS (
    INSERT INTO loose_activity (merchant, account, payments)
    SELECT merchant, account, count(*) FROM unnest($2::text[], $6::text[], $16::text[]) AS new (merchant, account, disposition)
    WHERE disposition <> 'foreign' GROUP BY merchant, account
)
INSERT INTO payments (
    id, merchant, provider, provider_id, alias, account, reference, amount, currency, fee, payer_fee, paid_at,
    reversed, conflicted, event_id, disposition, held_for, dismissed, order_id, credited, first_reference
)
SELECT *, CASE WHEN disposition <> 'credited' THEN reference END FROM unnest(
    $1::bigint[], $2::text[], $3::text[], $4::text[], $5::text[], $6::text[], $7::text[], $8::bigint[], $9::text[],
    $10::bigint[], $11::bigint[], $12::timestamptz[], $13::boolean[], $14::boolean[], $15::bigint[], $16::text[],
    $17::text[], $18::boolean[], $19::bigint[], $20::bigint[]
) AS new (
    id, merchant, provider, provider_id, alias, account, reference, amount, currency, fee, payer_fee, paid_at,
    reversed, conflicted, event_id, disposition
)
