DELETE FROM calls WHERE subject = $2 AND split_part(lane, '/', 2) = $1
