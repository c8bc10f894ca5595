-- The simulated providers never contradict themselves or send what cannot be read, so none of these can be true.
SELECT coalesce(reference, subject), format('the exception %s: %s', kind, detail) FROM exceptions
WHERE state = 'open' AND (
    kind IN ('conflicting_reports', 'wrong_mode', 'sweep_incomplete', 'predates_attempt') OR kind LIKE 'settle%'
    OR (kind = 'unresolved' AND subject NOT IN (SELECT 'return:' || id FROM returns WHERE state IN ('pending', 'unknown')))
)
UNION ALL
SELECT kind || ' ' || item, format('a dead letter, %s: %s', cause, error) FROM dead_letters
WHERE state = 'open' AND kind <> 'delivery'
