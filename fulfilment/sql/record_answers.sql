-- A success is true whenever it is learnt. Any other answer changes only a delivery that is still pending.
UPDATE deliveries SET last_tried_at = now(), (state, last_answer) = (
    SELECT ($2::text[])[n], ($3::text[])[n] FROM array_position($1, id) AS n
)
WHERE id = ANY ($1) AND (state = 'pending' OR ($2::text[])[array_position($1, id)] = 'done')
RETURNING id
