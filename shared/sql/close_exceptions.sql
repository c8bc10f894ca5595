WITH closing AS MATERIALIZED (
    SELECT array_agg(open.id) AS ids, array_agg(wanted.resolution) AS resolutions
    FROM unnest($1::text[], $2::text[], $3::text[], $4::text[]) AS wanted (merchant, kind, subject, resolution),
    LATERAL (
        SELECT id FROM exceptions
        WHERE subject = wanted.subject AND merchant = wanted.merchant AND kind = wanted.kind AND state = 'open'
        OFFSET 0
    ) AS open
)
UPDATE exceptions SET state = 'resolved', closed_at = now(),
    resolution = (SELECT resolutions[array_position(ids, id)] FROM closing)
WHERE id = ANY ((SELECT ids FROM closing)::bigint[]) AND closed_at IS NULL
