-- The evidence for what a person has yet to decide. A dispute's callbacks are filed under its payment.
WITH open AS (
    SELECT DISTINCT about.subject FROM exceptions, LATERAL (VALUES
        (subject),
        (CASE WHEN subject LIKE 'return:%' THEN (SELECT 'payment:' || payment_id FROM returns WHERE id = substr(subject, 8)::bigint) END)
    ) AS about (subject)
    WHERE state = 'open'
)
SELECT DISTINCT event_id FROM open, LATERAL (
    SELECT event_id FROM history WHERE history.subject = open.subject
    UNION ALL
    SELECT event_id FROM payments WHERE id = CASE WHEN open.subject LIKE 'payment:%' THEN substr(open.subject, 9)::bigint END
    UNION ALL
    SELECT substr(open.subject, 7)::bigint WHERE open.subject LIKE 'event:%'
) AS evidence
WHERE event_id IS NOT NULL
