SELECT EXISTS (SELECT FROM calls WHERE lane = $1 AND subject = $2)
