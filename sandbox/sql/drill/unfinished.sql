-- A sweep never ends, and a call that a person has been told of may not.
SELECT kind || ' work', count(*) FROM outbox WHERE kind <> 'review' OR due_at < now() + interval '1 minute' GROUP BY kind
UNION ALL
SELECT 'calls in ' || lane, count(*) FROM calls
WHERE split_part(lane, '/', 1) IN ('delivery', 'review', 'question', 'return', 'payout')
    AND subject NOT IN (SELECT subject FROM exceptions WHERE state = 'open' AND kind = 'unresolved')
GROUP BY lane
