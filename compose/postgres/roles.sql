-- One database role for each of Paidonce's, with no more than it needs.
-- Run it as the user that migrates, after every `paidonce migrate`. Then give each role a password: logins.sql.
--
-- No role owns anything, so none can change the schema or switch off the ledger's append-only trigger.
BEGIN;

DO $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY ARRAY['paidonce_ingest', 'paidonce_worker', 'paidonce_fulfilment', 'paidonce_admin'] LOOP
        IF to_regrole(name) IS NULL THEN
            EXECUTE format('CREATE ROLE %I', name);
        END IF;
        EXECUTE format('REVOKE ALL ON ALL TABLES IN SCHEMA %I FROM %I', current_schema, name);
        EXECUTE format('GRANT USAGE ON SCHEMA %I TO %I', current_schema, name);
        -- What every role does when it starts.
        EXECUTE format('GRANT SELECT ON _sqlx_migrations, merchants TO %I', name);
        EXECUTE format('GRANT INSERT (name, mode) ON merchants TO %I', name);
    END LOOP;

    -- The worker and the API keep the books. They start from every table, and give some of it up below.
    EXECUTE format(
        'GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA %1$I TO paidonce_worker, paidonce_admin;
        GRANT USAGE ON ALL SEQUENCES IN SCHEMA %1$I TO paidonce_worker, paidonce_admin',
        current_schema
    );
END $$;

-- A table that an upgrade adds is theirs at once, before this file has been run again.
ALTER DEFAULT PRIVILEGES GRANT SELECT, INSERT, UPDATE, DELETE ON TABLES TO paidonce_worker, paidonce_admin;
ALTER DEFAULT PRIVILEGES GRANT USAGE ON SEQUENCES TO paidonce_worker, paidonce_admin;

REVOKE INSERT, UPDATE, DELETE ON _sqlx_migrations FROM paidonce_worker, paidonce_admin;
REVOKE UPDATE, DELETE ON ledger, history FROM paidonce_worker, paidonce_admin;
-- A claim is never given up, and what needed a person is never hidden.
REVOKE DELETE ON merchants, orders, attempts, payments, payouts, fulfilments, deliveries, settlements,
    settlement_lines, exceptions, dead_letters FROM paidonce_worker, paidonce_admin;
-- Only ingest stores callbacks, only fulfilment claims items, and only the API takes requests.
REVOKE INSERT ON events, fulfilments FROM paidonce_worker, paidonce_admin;
REVOKE INSERT ON orders, attempts, payouts FROM paidonce_worker;

-- Ingest faces the internet. It can add callbacks, and cannot read one back or see any order or money.
GRANT INSERT, SELECT (id, fingerprint, merchant, rerun_on_repeat) ON events TO paidonce_ingest;
GRANT INSERT, SELECT ON repeats, outbox TO paidonce_ingest;
GRANT INSERT ON loose_activity TO paidonce_ingest;

-- Fulfilment moves no money. Locking an order takes the right to update some column of it.
GRANT SELECT (id, merchant, name, state, items, erased), UPDATE (id) ON orders TO paidonce_fulfilment;
GRANT SELECT, INSERT ON fulfilments TO paidonce_fulfilment;
GRANT INSERT ON history TO paidonce_fulfilment;
GRANT SELECT, INSERT, UPDATE ON deliveries, exceptions, dead_letters TO paidonce_fulfilment;
GRANT SELECT, INSERT, UPDATE, DELETE ON outbox, calls TO paidonce_fulfilment;
-- The statement that files a dead letter looks up whose it is, whatever its kind.
GRANT SELECT (id, merchant) ON attempts, events, payments TO paidonce_fulfilment;

COMMIT;
