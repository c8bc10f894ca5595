-- Gives the events to work on: the new ones, and repeats of those that are only a reason to look up;
-- first those of calm merchants, then those of the merchants in $8.
-- Then which fingerprints were repeats, and how many times each.
WITH stored AS (
    INSERT INTO events (fingerprint, merchant, account, provider, body_is_signed, body)
    SELECT unnest($1::bytea[]), unnest($2::text[]), unnest($3::text[]), unnest($4::text[]),
        unnest($5::boolean[]), unnest($6::bytea[])
    ON CONFLICT (fingerprint) DO NOTHING
    RETURNING id, fingerprint, merchant
),
arrived AS (
    SELECT *, times - (fingerprint IN (SELECT fingerprint FROM stored))::integer AS repeats
    FROM unnest($1, $2, $3, $7::integer[]) AS arrived (fingerprint, merchant, account, times)
),
counted AS (
    INSERT INTO loose_activity (merchant, account, callbacks, repeats)
    SELECT merchant, account, sum(times), sum(repeats) FROM arrived GROUP BY merchant, account
),
repeated AS (
    INSERT INTO repeats (fingerprint, times)
    SELECT fingerprint, repeats FROM arrived WHERE repeats > 0
    RETURNING fingerprint, times
),
work AS (
    SELECT id, merchant = ANY ($8) AS surge FROM stored
    UNION ALL
    SELECT hint.id, hint.merchant = ANY ($8) FROM repeated, LATERAL (
        SELECT id, merchant FROM events WHERE events.fingerprint = repeated.fingerprint AND rerun_on_repeat OFFSET 0
    ) AS hint
)
SELECT ARRAY(SELECT id FROM work WHERE NOT surge), ARRAY(SELECT id FROM work WHERE surge),
    ARRAY(SELECT fingerprint FROM repeated), ARRAY(SELECT times FROM repeated)
