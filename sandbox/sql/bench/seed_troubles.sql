-- For each name: a callback that is a dead letter, and a held payment with its entry, its line and its exception.
-- Then a year of the overview's counts.
WITH stored AS (
    INSERT INTO events (fingerprint, merchant, account, provider, body_is_signed, body)
    SELECT decode(md5(name), 'hex'), $2::text, $3::text, $3, true, convert_to(replace($6::text, 'NAME', name), 'UTF8')
    FROM unnest($1::text[]) AS name
    RETURNING id, body
),
dead AS (
    INSERT INTO dead_letters (merchant, kind, item, cause, error, tries, mentions)
    SELECT $2, 'event', id, 'processing_failed', 'the account was not in the configuration', 9, names_mentioned_in(body)
    FROM stored
),
held AS (
    INSERT INTO payments (id, paid_at, amount, credited, currency, merchant, provider, provider_id, account, reference,
        disposition, held_for, reversed, conflicted, dismissed)
    SELECT nextval('claim_ids'), now(), $4::bigint, 0, $5::text, $2, $3, 'pi_stray_' || name, $3, 'stray-' || name,
        'held', 'unknown_reference', false, false, false
    FROM unnest($1) AS name
    RETURNING 'payment:' || id AS subject, reference, 'It arrived under a reference that no attempt has.' AS detail
),
booked AS (
    INSERT INTO ledger (amount, currency, merchant, subject, purpose, debit, credit)
    SELECT $4, $5, $2, subject, 'payment', 'provider:' || $3, 'suspense' FROM held
),
noted AS (INSERT INTO history (merchant, subject, what, detail) SELECT $2, subject, 'held', detail FROM held),
raised AS (
    INSERT INTO exceptions (merchant, kind, subject, reference, amount, currency, detail)
    SELECT $2, 'unknown_reference', subject, reference, $4, $5, detail FROM held
)
INSERT INTO activity (merchant, account, quarter, payments, repeats, last_callback_at)
SELECT $2, $3, quarter, 250, 25, quarter
FROM generate_series(date_trunc('hour', now()) - interval '1 year', now(), '15 minutes') AS quarter
