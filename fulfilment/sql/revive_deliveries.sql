-- The refund that stopped them has failed after all, so the order is paid again.
UPDATE deliveries SET state = 'pending' WHERE order_id = ANY ($1) AND state = 'cancelled' AND body IS NOT NULL
RETURNING id, merchant, destination
