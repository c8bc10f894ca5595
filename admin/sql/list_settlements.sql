SELECT id, name AS settlement_id, account, to_char(settled_on, 'YYYY-MM-DD') AS settled_at, currency, lines, net, stated_net
FROM settlements WHERE merchant = $1 AND id > $2 ORDER BY merchant, id LIMIT $3
