UPDATE settlement_lines SET (account, provider_id, payment_id, return_id, state, objection, dismissed, conflicted) = (
    SELECT ($2::text[])[n], ($3::text[])[n], ($4::bigint[])[n], ($5::bigint[])[n], ($6::text[])[n], ($7::text[])[n],
        ($8::boolean[])[n], ($9::boolean[])[n]
    FROM array_position($1::bigint[], id) AS n
)
WHERE id = ANY ($1)
