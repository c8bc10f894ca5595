SELECT account, provider, name, lines FROM settlements WHERE id = $1
