-- The lock makes a pause wait for sends that are being recorded, so none is recorded after it returns.
SELECT outgoing_paused FROM merchants WHERE name = $1 FOR SHARE
