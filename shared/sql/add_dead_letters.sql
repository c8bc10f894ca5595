INSERT INTO dead_letters (merchant, kind, item, cause, error, tries, mentions)
SELECT merchant, kind, item, cause, error, tries,
    CASE WHEN kind = 'event' THEN names_mentioned_by(item) END
FROM unnest($1::text[], $2::bigint[], $3::text[], $4::text[], $5::integer[]) AS dead (kind, item, cause, error, tries),
LATERAL (SELECT CASE
    WHEN kind = 'event' THEN (SELECT merchant FROM events WHERE id = dead.item)
    WHEN kind IN ('attempt', 'review') THEN (SELECT merchant FROM attempts WHERE id = dead.item)
    WHEN kind = 'payment' THEN (SELECT merchant FROM payments WHERE id = dead.item)
    WHEN kind = 'fulfilment' THEN (SELECT merchant FROM orders WHERE id = dead.item)
    WHEN kind = 'delivery' THEN (SELECT merchant FROM deliveries WHERE id = dead.item)
END) AS owner (merchant)
WHERE merchant IS NOT NULL
ON CONFLICT (item, kind) WHERE state = 'open' DO NOTHING
