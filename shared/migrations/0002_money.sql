-- The money: claims on what providers report, and the ledger that follows from them. Never pruned.

-- The rules name new payments and returns before they are written.
CREATE SEQUENCE claim_ids CACHE 32;

-- The row is the claim: its unique key decides which report credits the payment.
CREATE TABLE payments (
    id bigint PRIMARY KEY,
    created_at timestamptz NOT NULL DEFAULT now(),
    paid_at timestamptz NOT NULL,
    amount bigint NOT NULL CHECK (amount > 0),
    -- What went to sales.
    credited bigint NOT NULL,
    fee bigint,
    payer_fee bigint,
    order_id bigint,
    -- The callback that first reported it.
    event_id bigint,
    currency text NOT NULL,
    merchant text COLLATE "C" NOT NULL,
    provider text COLLATE "C" NOT NULL,
    provider_id text COLLATE "C" NOT NULL,
    alias text COLLATE "C",
    account text NOT NULL,
    reference text COLLATE "C",
    -- What it came with, if it was not credited at once. `reference` can still change then, and an export must not.
    first_reference text,
    -- 'foreign' belongs to another shop on the same provider account, and is not in the ledger.
    disposition text NOT NULL CHECK (disposition IN ('credited', 'held', 'foreign')),
    held_for text,
    reversed boolean NOT NULL,
    conflicted boolean NOT NULL,
    dismissed boolean NOT NULL,
    CONSTRAINT one_claim_per_payment UNIQUE (provider_id, merchant, provider),
    CHECK (disposition <> 'credited' OR order_id IS NOT NULL)
);
-- Credited payments of one order collide here; held ones do not. It also finds an order's payments.
CREATE UNIQUE INDEX one_credited_payment_per_order
    ON payments (order_id, (CASE WHEN disposition = 'credited' THEN 0 ELSE id END));
CREATE INDEX payments_by_reference ON payments (reference);
CREATE INDEX payments_by_alias ON payments (alias) WHERE alias IS NOT NULL;

CREATE VIEW attempt_states AS
SELECT attempts.id, attempts.order_id, attempts.created_at, attempts.merchant, attempts.reference,
    attempts.account, attempts.provider, attempts.checkout_id, attempts.checkout_instructions,
    coalesce((
        SELECT 'succeeded' FROM payments
        WHERE payments.order_id = attempts.order_id AND payments.reference = attempts.reference
            AND (disposition = 'credited' OR held_for IN ('second_payment', 'order_cancelled'))
        LIMIT 1
    ), attempts.state) AS state
FROM attempts;

-- Money going back to a payer: refunds, whoever started them, and disputes.
CREATE TABLE returns (
    id bigint PRIMARY KEY,
    created_at timestamptz NOT NULL DEFAULT now(),
    payment_id bigint REFERENCES payments,
    -- How the provider named a payment that we do not have yet.
    awaits text COLLATE "C",
    merchant text COLLATE "C" NOT NULL,
    provider text COLLATE "C" NOT NULL,
    account text NOT NULL,
    kind text NOT NULL CHECK (kind IN ('refund', 'dispute')),
    provider_id text COLLATE "C",
    -- The caller's key and the reference derived from it, for refunds asked of us.
    key text COLLATE "C",
    reference text COLLATE "C",
    amount bigint NOT NULL CHECK (amount > 0),
    currency text NOT NULL,
    state text NOT NULL,
    cause text,
    sends integer NOT NULL,
    first_sent_at timestamptz,
    -- A person has said that no refund already at the provider is this one.
    cleared_to_send boolean NOT NULL,
    CONSTRAINT one_claim_per_return UNIQUE (provider_id, merchant, provider, kind),
    CONSTRAINT one_refund_per_key UNIQUE (key, merchant),
    CHECK ((payment_id IS NULL) <> (awaits IS NULL))
);
CREATE INDEX returns_by_payment ON returns (payment_id);
CREATE INDEX returns_awaiting ON returns (awaits) WHERE awaits IS NOT NULL;

CREATE TABLE payouts (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    created_at timestamptz NOT NULL DEFAULT now(),
    merchant text COLLATE "C" NOT NULL,
    key text COLLATE "C" NOT NULL,
    reference text COLLATE "C" NOT NULL UNIQUE,
    provider text NOT NULL,
    account text NOT NULL,
    provider_id text COLLATE "C",
    amount bigint NOT NULL CHECK (amount > 0),
    currency text NOT NULL,
    fee bigint,
    recipient jsonb,
    narration text,
    request bytea NOT NULL,
    state text NOT NULL DEFAULT 'pending',
    cause text,
    sends integer NOT NULL DEFAULT 0,
    first_sent_at timestamptz,
    conflicted boolean NOT NULL DEFAULT false,
    CONSTRAINT one_payout_per_key UNIQUE (key, merchant)
);
CREATE INDEX payouts_by_time ON payouts (merchant, created_at);
CREATE INDEX payouts_unknown ON payouts (merchant, first_sent_at) WHERE state = 'unknown';
CREATE INDEX payouts_listed ON payouts (merchant, id);
CREATE INDEX payouts_by_state ON payouts (merchant, state, id);
CREATE INDEX payouts_by_provider_id ON payouts (provider_id) WHERE provider_id IS NOT NULL;

-- A row is a debit and its equal credit, so no write can unbalance the ledger.
CREATE TABLE ledger (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    booked_at timestamptz NOT NULL DEFAULT now(),
    amount bigint NOT NULL CHECK (amount > 0),
    currency text NOT NULL,
    merchant text COLLATE "C" NOT NULL,
    subject text COLLATE "C" NOT NULL,
    purpose text NOT NULL,
    debit text NOT NULL,
    credit text NOT NULL,
    CHECK (debit <> credit)
);
CREATE INDEX ledger_by_subject ON ledger (subject);
CREATE INDEX ledger_by_time ON ledger USING brin (booked_at) WITH (autosummarize = on);
CREATE INDEX ledger_in_suspense ON ledger (merchant) WHERE debit = 'suspense' OR credit = 'suspense';

CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION '% is append-only: a correction is a new entry', TG_TABLE_NAME;
END $$;

CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON ledger
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();

-- Balances without reading the whole ledger, and without a row that every payment updates:
-- each write adds its own sums, and the worker folds them into one row per UTC day.
CREATE TABLE ledger_totals (
    day date NOT NULL,
    folded boolean NOT NULL DEFAULT false,
    merchant text COLLATE "C" NOT NULL,
    account text NOT NULL,
    currency text NOT NULL,
    purpose text NOT NULL,
    debits numeric NOT NULL,
    credits numeric NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000);
CREATE INDEX ledger_totals_held ON ledger_totals (merchant) WHERE account = 'suspense';
CREATE UNIQUE INDEX ledger_totals_folded ON ledger_totals (merchant, day, account, currency, purpose) WHERE folded;
CREATE INDEX ledger_totals_by_merchant ON ledger_totals (folded, merchant);

CREATE FUNCTION add_to_totals() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO ledger_totals (day, merchant, account, currency, purpose, debits, credits)
    SELECT (booked_at AT TIME ZONE 'UTC')::date, merchant, side.account, currency, purpose, side.debits, side.credits
    FROM (
        SELECT booked_at, merchant, debit, credit, currency, purpose, sum(amount) AS amount
        FROM added GROUP BY booked_at, merchant, debit, credit, currency, purpose
    ) AS sums,
    LATERAL (VALUES (debit, amount, 0), (credit, 0, amount)) AS side (account, debits, credits);
    RETURN NULL;
END $$;

CREATE TRIGGER add_to_totals AFTER INSERT ON ledger REFERENCING NEW TABLE AS added
    FOR EACH STATEMENT EXECUTE FUNCTION add_to_totals();
