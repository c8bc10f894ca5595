WITH lines AS MATERIALIZED (SELECT * FROM history WHERE subject = ANY ($2))
SELECT at, subject, what, detail, event_id, actor FROM lines WHERE merchant = $1 ORDER BY id DESC LIMIT $3
