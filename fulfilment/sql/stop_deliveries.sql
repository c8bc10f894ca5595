-- A delivery that is under way is left to finish, since only its answer tells whether it shipped.
WITH unsent AS MATERIALIZED (
    -- One whose dead letter a person discarded is left dead, so that it is never revived.
    SELECT id, state FROM deliveries
    WHERE order_id = ANY ($1) AND (state = 'pending' OR (state = 'dead' AND EXISTS (
        SELECT FROM dead_letters WHERE item = deliveries.id AND kind = 'delivery' AND dead_letters.state = 'open' OFFSET 0
    )))
),
recalled AS (
    DELETE FROM calls
    WHERE subject = ANY (ARRAY(SELECT 'delivery:' || id FROM unsent)) AND lease IS NULL
    RETURNING subject
),
stopped AS (
    UPDATE deliveries SET state = CASE WHEN in_doubt THEN 'uncertain' ELSE 'cancelled' END, in_doubt = false
    WHERE id = ANY (ARRAY(SELECT id FROM unsent))
        AND (state = 'dead' OR (state = 'pending' AND 'delivery:' || id IN (SELECT subject FROM recalled)))
    RETURNING id, state, merchant, destination, order_id
),
withdrawn AS (
    UPDATE dead_letters SET state = 'discarded', closed_at = now()
    WHERE item = ANY (ARRAY(SELECT id FROM stopped)) AND kind = 'delivery' AND state = 'open'
)
SELECT id, merchant, destination, (SELECT name FROM orders WHERE id = order_id) FROM stopped WHERE state = 'uncertain'
