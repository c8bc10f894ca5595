SELECT account, provider, name FROM settlement_lines WHERE id = $1
