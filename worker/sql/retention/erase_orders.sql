-- A bank transfer's instructions can hold the payer's name.
WITH checkouts AS (
    UPDATE attempts SET checkout_instructions = NULL WHERE order_id = ANY ($1) AND checkout_instructions IS NOT NULL
)
UPDATE orders
SET erased = true, customer_id = NULL, customer_email = NULL, items = ($2::text[])[array_position($1, id)]::json
WHERE id = ANY ($1)
