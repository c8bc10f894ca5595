SELECT outgoing_paused FROM merchants WHERE name = $1
