-- Only a payment that is not claimed yet, under a saved attempt's reference, can ship anything.
SELECT listed.provider_id FROM unnest($3::text[], $4::text[]) AS listed (provider_id, reference)
WHERE EXISTS (SELECT FROM attempts WHERE reference = listed.reference AND merchant = $1)
    AND NOT EXISTS (SELECT FROM payments WHERE provider_id = listed.provider_id AND merchant = $1 AND provider = $2)
