SELECT CASE $1
    WHEN 'event' THEN (SELECT body FROM events WHERE id = $2)
    WHEN 'delivery' THEN (SELECT convert_to(body, 'UTF8') FROM deliveries WHERE id = $2)
END
