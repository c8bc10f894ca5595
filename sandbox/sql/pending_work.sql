-- One statement, so one snapshot: work that moves from one table to the other cannot slip between two reads.
SELECT kind, count(*) FROM outbox WHERE kind <> 'review' OR due_at <= now() GROUP BY kind
UNION ALL
SELECT lane, count(*) FROM calls WHERE lane LIKE 'delivery/%' OR lease IS NOT NULL OR due_at <= now() GROUP BY lane;
