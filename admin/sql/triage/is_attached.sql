SELECT EXISTS (SELECT FROM payments WHERE id = $1 AND order_id = $2)
