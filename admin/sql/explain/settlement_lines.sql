SELECT line.*, batch.name AS settlement, batch.settled_on
FROM settlement_lines AS line JOIN settlements AS batch ON batch.id = line.settlement_id
WHERE line.merchant = $1 AND line.id = ANY (
    ARRAY(SELECT id FROM settlement_lines WHERE payment_id = ANY ($2))
    || ARRAY(SELECT id FROM settlement_lines WHERE name = ANY ($3) AND merchant = $1 AND payment_id IS NULL LIMIT $4)
)
ORDER BY line.id
