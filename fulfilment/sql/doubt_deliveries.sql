UPDATE deliveries SET in_doubt = true WHERE id = ANY ($1) AND state IN ('pending', 'dead')
