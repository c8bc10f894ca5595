SELECT EXISTS (
    SELECT FROM exceptions
    WHERE merchant = $1 AND state = 'resolved' AND kind = 'sweep_incomplete' AND subject = $2 AND resolution = 'dismiss'
)
