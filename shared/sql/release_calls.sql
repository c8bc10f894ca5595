UPDATE calls SET lease = NULL, (due_at, tries, unclear_since, progress) = (
    SELECT now() + make_interval(secs => CASE WHEN again THEN 0 ELSE ($3::float8[])[n] END),
        ($4::integer[])[n], ($5::timestamptz[])[n], ($6::text[])[n]
    FROM array_position($1, id) AS n
)
WHERE id = ANY ($1) AND lease = ($2::bigint[])[array_position($1, id)]
RETURNING id
