-- Works out what each batch put in the bank and in suspense from its lines alone.
WITH summed AS (
    SELECT settlement_id AS id, count(*) AS lines, sum(net) AS net, sum(net) FILTER (WHERE state <> 'foreign') AS ours
    FROM settlement_lines WHERE state <> 'void' GROUP BY settlement_id
),
expected AS (
    SELECT 'settlement:' || id AS subject, merchant, currency, name,
        (batch.lines, batch.net) = (coalesce(summed.lines, 0), coalesce(summed.net, 0)) AS adds_up,
        coalesce(ours, 0) + coalesce(stated_net - batch.net, 0) AS bank
    FROM settlements AS batch LEFT JOIN summed USING (id)
),
booked AS (
    SELECT subject, merchant, currency, sum(amount * ((debit = 'bank')::int - (credit = 'bank')::int)) AS banked
    FROM ledger WHERE 'bank' IN (debit, credit) GROUP BY subject, merchant, currency
)
SELECT format('%s: settlement %s should have put %s in the bank, and has put %s',
    merchant, coalesce(name, subject), coalesce(bank, 0), coalesce(banked, 0))
FROM expected FULL JOIN booked USING (subject, merchant, currency)
WHERE coalesce(bank, 0) <> coalesce(banked, 0) OR adds_up IS NOT TRUE
