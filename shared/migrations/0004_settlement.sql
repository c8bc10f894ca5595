-- What providers paid into the bank. Never pruned, and free of customers' details.
--
-- In the ledger, a batch's net moves from its provider to `bank` under the subject `settlement:ID`.
-- A held line puts its net in `suspense` under `line:ID`. A payment's fee stays under `payment:ID`,
-- where its line's figure outranks `payments.fee`: so fees are read from the ledger.

CREATE TABLE settlements (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    created_at timestamptz NOT NULL DEFAULT now(),
    -- In the merchant's time zone.
    settled_on date NOT NULL,
    merchant text COLLATE "C" NOT NULL,
    provider text COLLATE "C" NOT NULL,
    account text NOT NULL,
    -- The provider's id for the batch.
    name text COLLATE "C" NOT NULL,
    currency text NOT NULL,
    -- The count and the net of its lines that are not void.
    lines bigint NOT NULL DEFAULT 0,
    net bigint NOT NULL DEFAULT 0,
    -- What the provider's API says that it paid, and how much it says that it took off without giving a line.
    stated_net bigint,
    deductions bigint NOT NULL DEFAULT 0,
    CONSTRAINT one_claim_per_settlement UNIQUE (name, merchant, provider, currency)
);
CREATE INDEX settlements_listed ON settlements (merchant, id);

-- The row is the claim. Amounts are positive towards the merchant; a fee is positive when charged.
CREATE TABLE settlement_lines (
    id bigint PRIMARY KEY,
    created_at timestamptz NOT NULL DEFAULT now(),
    settlement_id bigint NOT NULL,
    payment_id bigint,
    return_id bigint,
    amount bigint NOT NULL,
    fee bigint NOT NULL,
    net bigint NOT NULL,
    -- Tells apart lines of one batch that share a name and a kind.
    nth integer NOT NULL,
    currency text NOT NULL,
    merchant text COLLATE "C" NOT NULL,
    provider text COLLATE "C" NOT NULL,
    account text NOT NULL,
    -- A reference, or else an id of the provider's.
    name text COLLATE "C" NOT NULL,
    -- The provider's id, where the report gives both.
    provider_id text COLLATE "C",
    kind text NOT NULL CHECK (kind IN ('payment', 'return', 'fee', 'adjustment')),
    -- 'held' is in suspense; 'foreign' (another shop's) and 'void' (never reached the bank) are not in the ledger.
    state text NOT NULL CHECK (state IN ('matched', 'held', 'foreign', 'void')),
    -- The kind of exception that it has, or had until it was dismissed.
    objection text,
    dismissed boolean NOT NULL,
    conflicted boolean NOT NULL,
    CONSTRAINT one_claim_per_line UNIQUE (name, settlement_id, kind, nth)
);
-- Lines that settle one payment collide here; its other lines do not. It also finds a payment's lines.
CREATE UNIQUE INDEX one_settlement_per_payment
    ON settlement_lines (payment_id, (CASE WHEN kind = 'payment' AND state = 'matched' THEN 0 ELSE id END))
    WHERE payment_id IS NOT NULL;
-- Each new payment looks in the first two, which are all but empty.
CREATE INDEX unmatched_lines_by_name ON settlement_lines (name) WHERE state <> 'matched';
CREATE INDEX unmatched_lines_by_provider_id ON settlement_lines (provider_id)
    WHERE state <> 'matched' AND provider_id IS NOT NULL;
CREATE INDEX unmatched_lines_by_settlement ON settlement_lines (settlement_id, id) WHERE state <> 'matched';

-- Settling never rewrites a payment, and a payment pays for no B-tree: give the view a range of `created_at`
-- where one is known, and read it with `begin_reading`.
CREATE INDEX payments_by_time ON payments USING brin (created_at) WITH (autosummarize = on);

CREATE VIEW unsettled_payments AS
SELECT * FROM payments
WHERE disposition <> 'foreign' AND NOT reversed AND NOT EXISTS (
    SELECT FROM settlement_lines AS line
    WHERE line.payment_id = payments.id AND line.kind = 'payment' AND line.state = 'matched'
);
