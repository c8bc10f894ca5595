SELECT id FROM settlement_lines WHERE settlement_id = $1 AND id > $2 AND state <> 'matched'
ORDER BY settlement_id, id LIMIT $3
