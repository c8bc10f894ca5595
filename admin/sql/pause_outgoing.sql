UPDATE merchants SET outgoing_paused = $2 WHERE name = $1
