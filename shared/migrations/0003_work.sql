-- Work: what is pending, what was delivered, and what needs a person.

-- A batch of database work. Written by the transaction that causes it, deleted by the one that does it.
CREATE TABLE outbox (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    -- When the relay publishes it, if it is still here.
    due_at timestamptz NOT NULL,
    weight integer NOT NULL,
    tries integer NOT NULL DEFAULT 0,
    created_at timestamptz NOT NULL DEFAULT now(),
    -- Callbacks of a merchant that is sending a flood, which take a queue of their own.
    surge boolean NOT NULL DEFAULT false,
    kind text NOT NULL,
    -- The W3C traceparent of what caused it, while traces are exported.
    trace text,
    items bigint[] NOT NULL
) WITH (toast_tuple_target = 8160, autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000);
CREATE INDEX outbox_by_due_time ON outbox (kind, surge, due_at);

-- A call to the outside that is due or under way. A pod leases it by moving `due_at` to the lease's end.
CREATE TABLE calls (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    due_at timestamptz NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    lease bigint,
    -- Since when its answers have settled nothing.
    unclear_since timestamptz,
    tries integer NOT NULL DEFAULT 0,
    -- Asked for again while leased, so the answer under way may be out of date.
    again boolean NOT NULL DEFAULT false,
    -- kind/merchant/target: the unit of fairness, so that one slow target holds up no other.
    lane text COLLATE "C" NOT NULL,
    subject text COLLATE "C" NOT NULL,
    progress text,
    trace text,
    UNIQUE (subject, lane)
) WITH (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 2000);
CREATE INDEX calls_by_lane ON calls (lane, due_at);

-- The row is the claim on one item of one order. For an entitlement it is also the grant.
CREATE TABLE fulfilments (
    order_id bigint NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    item text COLLATE "C" NOT NULL,
    kind text NOT NULL CHECK (kind IN ('parcel', 'entitlement')),
    PRIMARY KEY (order_id, item)
);

-- A signed POST to a destination: an item of an order, or else a notification. Pages are half free, as for orders.
CREATE TABLE deliveries (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    created_at timestamptz NOT NULL DEFAULT now(),
    order_id bigint,
    item text COLLATE "C",
    merchant text COLLATE "C" NOT NULL,
    destination text NOT NULL,
    key text COLLATE "C" NOT NULL UNIQUE,
    state text NOT NULL DEFAULT 'pending' CHECK (state IN ('pending', 'done', 'uncertain', 'dead', 'cancelled')),
    last_tried_at timestamptz,
    -- An earlier try may have been acted on, and no person has been told: so it cannot simply be cancelled.
    in_doubt boolean NOT NULL DEFAULT false,
    last_answer text,
    body text
) WITH (fillfactor = 50);
CREATE INDEX deliveries_by_order ON deliveries (order_id) WHERE order_id IS NOT NULL;
-- Pruning walks these, and so never reads what it has already done.
CREATE INDEX deliveries_with_bodies ON deliveries (id) WHERE body IS NOT NULL;

CREATE TABLE exceptions (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    opened_at timestamptz NOT NULL DEFAULT now(),
    closed_at timestamptz,
    merchant text COLLATE "C" NOT NULL,
    kind text NOT NULL,
    subject text COLLATE "C" NOT NULL,
    reference text COLLATE "C",
    amount bigint,
    currency text,
    detail text NOT NULL,
    state text NOT NULL DEFAULT 'open' CHECK (state IN ('open', 'resolved')),
    resolution text
);
CREATE UNIQUE INDEX one_open_exception ON exceptions (subject, merchant, kind) WHERE state = 'open';
CREATE INDEX exceptions_listed ON exceptions (merchant, state, id);
CREATE INDEX exceptions_by_kind ON exceptions (merchant, state, kind, id);
CREATE INDEX exceptions_by_reference ON exceptions (reference);

CREATE TABLE dead_letters (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    created_at timestamptz NOT NULL DEFAULT now(),
    closed_at timestamptz,
    merchant text COLLATE "C" NOT NULL,
    kind text NOT NULL,
    -- The id of the event, attempt, payment, order or delivery, as the kind says.
    item bigint NOT NULL,
    cause text NOT NULL,
    error text NOT NULL,
    tries integer NOT NULL,
    -- The references and ids in an event's body, references first, so that it is found although it was never read.
    mentions text[],
    state text NOT NULL DEFAULT 'open' CHECK (state IN ('open', 'replayed', 'discarded'))
);
CREATE UNIQUE INDEX one_open_dead_letter ON dead_letters (item, kind) WHERE state = 'open';
CREATE INDEX dead_letters_listed ON dead_letters (merchant, state, id);
CREATE INDEX dead_letters_by_cause ON dead_letters (merchant, state, cause, id);
CREATE INDEX dead_letters_by_item ON dead_letters (item);
CREATE INDEX dead_letters_by_mention ON dead_letters USING gin (mentions) WITH (fastupdate = off) WHERE mentions IS NOT NULL;
CREATE INDEX dead_letters_of_orders ON dead_letters (merchant, id) WHERE state = 'open' AND kind IN ('delivery', 'fulfilment');

-- Those that may still need their bodies. A dead one stops being so when its dead letter is discarded.
CREATE VIEW open_deliveries AS
SELECT * FROM deliveries
WHERE state IN ('pending', 'uncertain')
    OR (state = 'dead' AND EXISTS (SELECT FROM dead_letters WHERE item = deliveries.id AND kind = 'delivery' AND state = 'open'));

-- What happened to a subject beyond what its own row says. With an actor, it is the audit trail.
CREATE TABLE history (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at timestamptz NOT NULL DEFAULT now(),
    event_id bigint,
    merchant text COLLATE "C" NOT NULL,
    subject text COLLATE "C" NOT NULL,
    what text NOT NULL,
    detail text NOT NULL,
    actor text
);
CREATE INDEX history_by_subject ON history (subject);
CREATE INDEX audit_trail ON history (merchant, id) WHERE actor IS NOT NULL;

CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON history
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();
