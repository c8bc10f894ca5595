SELECT id, key AS name, NULL::text AS contact, array_remove(ARRAY[reference, provider_id], NULL) AS names,
    '{}'::bigint[] AS deliveries
FROM payouts WHERE merchant = $1 AND recipient ->> 'bank_code' = $2 AND recipient ->> 'account_number' = $3
ORDER BY id
