-- One statement, so that an event on its way from the outbox to a dead letter, or back, is seen in one of them.
SELECT item FROM outbox, unnest(items) AS item WHERE kind = 'event' AND item BETWEEN $1 AND $2
UNION ALL
SELECT item FROM dead_letters WHERE item BETWEEN $1 AND $2 AND kind = 'event' AND state = 'open'
