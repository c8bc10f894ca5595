SELECT subject, due_at FROM calls WHERE subject = ANY ($2) AND split_part(lane, '/', 2) = $1
