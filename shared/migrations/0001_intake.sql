-- What comes in: merchants, their orders and attempts, and providers' callbacks.
--
-- Tables that every payment touches have no foreign keys: each would lock a parent row per insert.
-- `paidonce audit` checks those links instead. Indexed text is compared as bytes, which is faster
-- and does not change with the operating system's locale.

CREATE TABLE merchants (
    name text COLLATE "C" PRIMARY KEY,
    mode text NOT NULL CHECK (mode IN ('live', 'test')),
    outgoing_paused boolean NOT NULL DEFAULT false,
    first_started_at timestamptz NOT NULL DEFAULT now()
);

-- Half of each page is left free, so that paying an order rewrites its row in place and touches no index.
CREATE TABLE orders (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    created_at timestamptz NOT NULL DEFAULT now(),
    amount bigint NOT NULL CHECK (amount > 0),
    currency text NOT NULL,
    merchant text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    -- 'refunding' is paid, with a refund or dispute of all of it under way.
    state text NOT NULL DEFAULT 'open' CHECK (state IN ('open', 'paid', 'refunding', 'refunded', 'cancelled')),
    items json NOT NULL,
    customer_id text COLLATE "C",
    customer_email text COLLATE "C",
    -- The customer's details are gone, those in `items` too, so nothing more can be sent for it.
    erased boolean NOT NULL DEFAULT false,
    -- Tells a repeated PUT from a changed one, even after the customer's details are erased.
    request bytea NOT NULL,
    UNIQUE (name, merchant)
) WITH (fillfactor = 50);
CREATE INDEX orders_by_customer ON orders (customer_id, merchant, id) WHERE customer_id IS NOT NULL;
CREATE INDEX orders_by_email ON orders (lower(customer_email), merchant, id) WHERE customer_email IS NOT NULL;

CREATE TABLE attempts (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    order_id bigint NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    merchant text COLLATE "C" NOT NULL,
    reference text COLLATE "C" NOT NULL,
    account text NOT NULL,
    provider text NOT NULL,
    -- Success is not stored: it follows from the payments (see the view attempt_states).
    state text NOT NULL DEFAULT 'pending' CHECK (state IN ('pending', 'failed', 'expired')),
    request bytea NOT NULL,
    checkout_first_sent_at timestamptz,
    checkout_leased_until timestamptz,
    checkout_id text,
    checkout_instructions jsonb,
    UNIQUE (reference, merchant)
);
CREATE INDEX attempts_by_order ON attempts (order_id);

-- Usual bodies are stored as they are: compressing them costs more than all the rest of ingest.
CREATE TABLE events (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    received_at timestamptz NOT NULL DEFAULT now(),
    -- Of the merchant, the account, and the provider's event id or else the body.
    fingerprint bytea NOT NULL UNIQUE,
    merchant text COLLATE "C" NOT NULL,
    account text NOT NULL,
    provider text NOT NULL,
    body_is_signed boolean NOT NULL,
    -- Set on an event that was only a reason to look up, because so is each repeat of it.
    rerun_on_repeat boolean NOT NULL DEFAULT false,
    body bytea NOT NULL
) WITH (toast_tuple_target = 8160);

-- Apart from the events, so that counting a repeat does not rewrite a body.
CREATE TABLE repeats (
    received_at timestamptz NOT NULL DEFAULT now(),
    times integer NOT NULL,
    fingerprint bytea NOT NULL
);
CREATE INDEX repeats_by_event ON repeats (fingerprint);
