SELECT key, reference, state, 'return:' || id IN (SELECT subject FROM exceptions WHERE state = 'open') AS seen
FROM returns WHERE key IS NOT NULL
