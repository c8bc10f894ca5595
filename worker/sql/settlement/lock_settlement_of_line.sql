SELECT * FROM settlements WHERE id = (SELECT settlement_id FROM settlement_lines WHERE id = $1) FOR NO KEY UPDATE
