-- What saving the attempts would have left, had their first wait now passed.
INSERT INTO outbox (kind, items, weight, due_at)
SELECT 'review', array_agg(id), count(*), now() FROM attempts GROUP BY id / 1000
