-- The refund that stopped them has failed after all, so the order is paid again.
-- One whose body has been pruned since cannot be sent, and ends as a dead letter that says so.
UPDATE deliveries SET state = 'pending' WHERE order_id = ANY ($1) AND state = 'cancelled'
RETURNING id, merchant, destination
