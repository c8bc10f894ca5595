UPDATE settlements SET (lines, net, stated_net, deductions) = (
    SELECT ($2::bigint[])[n], ($3::bigint[])[n], ($4::bigint[])[n], ($5::bigint[])[n]
    FROM array_position($1::bigint[], id) AS n
)
WHERE id = ANY ($1)
