-- Otherwise its next unclear answer would raise the exception again at once. Says whether a call is under way.
UPDATE calls SET unclear_since = NULL WHERE subject = $2 AND split_part(lane, '/', 2) = $1
RETURNING lease IS NOT NULL AND due_at > now()
