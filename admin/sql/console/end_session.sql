DELETE FROM sessions WHERE fingerprint = $1
