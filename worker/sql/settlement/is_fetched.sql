SELECT EXISTS (
    SELECT FROM settlements
    WHERE merchant = $1 AND provider = $2 AND name = $3 AND currency = $4 AND stated_net IS NOT NULL
)
