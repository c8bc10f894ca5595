WITH wanted (merchant, account, name) AS (SELECT * FROM unnest($1::text[], $2::text[], $3::text[])),
saved AS (
    INSERT INTO orders (merchant, name, amount, currency, items, request)
    SELECT merchant, name, $4, $5, $6::text::json, decode(md5(name), 'hex') FROM wanted
    RETURNING id, name, request
)
INSERT INTO attempts (order_id, merchant, reference, account, provider, request)
SELECT id, merchant, name, account, account, request FROM saved JOIN wanted USING (name) ORDER BY id
