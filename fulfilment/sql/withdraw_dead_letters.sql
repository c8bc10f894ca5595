UPDATE dead_letters SET state = 'discarded', closed_at = now()
WHERE item = ANY ($1) AND kind = 'delivery' AND state = 'open'
