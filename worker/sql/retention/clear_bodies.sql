-- The row stays: it is the record that the item was sent, and its key must never be used again.
UPDATE deliveries SET body = NULL
WHERE id = ANY (ARRAY(
    SELECT id FROM deliveries
    WHERE id = ANY ($1) AND body IS NOT NULL AND id <> ALL (ARRAY(SELECT id FROM open_deliveries WHERE id = ANY ($1)))
        -- Said again of the row itself, which is read anew if it was sent again a moment ago.
        AND state <> 'pending'
    FOR NO KEY UPDATE SKIP LOCKED
))
