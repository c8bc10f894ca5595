-- Made from an erased order, they lack the customer's details. With no body, each ends as a dead letter that says so.
UPDATE deliveries SET body = NULL WHERE order_id = ANY ($1) AND state = 'pending'
