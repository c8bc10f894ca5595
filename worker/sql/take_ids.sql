SELECT ARRAY(SELECT nextval('claim_ids') FROM generate_series(1, $1::bigint))
