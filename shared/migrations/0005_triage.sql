-- What people read: counts for the overview, names for lists, and the console's sessions.

-- Each batch of callbacks or payments adds a row here, which locks nothing and updates no index.
CREATE TABLE loose_activity (
    at timestamptz NOT NULL DEFAULT now(),
    callbacks integer NOT NULL DEFAULT 0,
    repeats integer NOT NULL DEFAULT 0,
    payments integer NOT NULL DEFAULT 0,
    merchant text COLLATE "C" NOT NULL,
    account text NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000);

-- The worker folds them into quarters of an hour, since every time zone's day begins on one.
CREATE TABLE activity (
    quarter timestamptz NOT NULL,
    payments bigint NOT NULL,
    repeats bigint NOT NULL,
    last_callback_at timestamptz,
    merchant text COLLATE "C" NOT NULL,
    account text NOT NULL,
    PRIMARY KEY (merchant, quarter, account)
);
CREATE INDEX activity_by_account ON activity (merchant, account, quarter);

-- Picks the values of fields such as "reference", "tx_ref" and "id" out of a body that need not be valid JSON.
CREATE FUNCTION names_mentioned_in(body bytea) RETURNS text[] LANGUAGE sql IMMUTABLE RETURN ARRAY(
    SELECT field[2]
    FROM regexp_matches(
        replace(encode(substring(body FOR 16384), 'escape'), '\\/', '/'),
        '(eference|[rR]ef|"id|_id|Id)"\s*:\s*"?([^"\\,{}\[\s][^"\\,}]*)', 'g'
    ) WITH ORDINALITY AS found (field, place)
    WHERE length(field[2]) <= 200 AND field[2] <> 'null'
    ORDER BY field[1] ~ '[iI]d$', place LIMIT 20
);

-- A function, so that only a role that calls it needs the right to read callbacks.
CREATE FUNCTION names_mentioned_by(event bigint) RETURNS text[] LANGUAGE sql STABLE RETURN (
    SELECT names_mentioned_in(body) FROM events WHERE id = event
);

-- The name by which the merchant knows a subject, and by which `explain` finds it.
CREATE FUNCTION name_of(subject text) RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    wanted bigint := substring(subject FROM '^[a-z]+:(\d{1,18})$');
BEGIN
    CASE split_part(subject, ':', 1)
        WHEN 'order' THEN RETURN (SELECT name FROM orders WHERE id = wanted);
        WHEN 'attempt' THEN RETURN (SELECT reference FROM attempts WHERE id = wanted);
        WHEN 'payment' THEN RETURN (SELECT coalesce(reference, provider_id) FROM payments WHERE id = wanted);
        WHEN 'return' THEN RETURN (SELECT coalesce(key, provider_id) FROM returns WHERE id = wanted);
        WHEN 'payout' THEN RETURN (SELECT key FROM payouts WHERE id = wanted);
        WHEN 'event' THEN RETURN (SELECT mentions[1] FROM dead_letters WHERE item = wanted AND kind = 'event' LIMIT 1);
        WHEN 'delivery' THEN RETURN (
            SELECT coalesce((SELECT name FROM orders WHERE orders.id = order_id), key) FROM deliveries WHERE id = wanted
        );
        ELSE RETURN NULL;
    END CASE;
END $$;

-- What can be done about a refund or dispute depends on which it is, and on whether its payment has come.
CREATE VIEW exception_details AS
SELECT *, CASE WHEN subject LIKE 'return:%' THEN (
    SELECT kind FROM returns WHERE id = substr(subject, 8)::bigint AND payment_id IS NOT NULL
) END AS return_kind
FROM exceptions;

CREATE VIEW dead_letter_details AS
SELECT dead_letters.*, subject, name_of(subject) AS reference
FROM dead_letters, LATERAL (
    SELECT CASE kind WHEN 'review' THEN 'attempt' WHEN 'fulfilment' THEN 'order' ELSE kind END || ':' || item
) AS about (subject);

-- Neither column gives away the cookie or the key, and changing a key's secret ends its sessions.
CREATE TABLE sessions (
    -- Of the cookie.
    fingerprint bytea PRIMARY KEY,
    -- Of the cookie and the key together.
    seal bytea NOT NULL,
    expires_at timestamptz NOT NULL
);
