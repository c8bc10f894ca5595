SELECT first_started_at FROM merchants WHERE name = $1
