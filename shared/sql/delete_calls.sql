DELETE FROM calls
WHERE id = ANY ($1) AND lease = ($2::bigint[])[array_position($1, id)] AND NOT again
RETURNING id
