SELECT items::text, ARRAY(SELECT item FROM fulfilments WHERE order_id = orders.id) AS claimed
FROM orders WHERE id = ANY ($1) AND state = 'paid'
