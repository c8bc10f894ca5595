-- A payment's lock covers its returns.
SELECT * FROM returns WHERE payment_id = ANY ($1) ORDER BY payment_id, id
