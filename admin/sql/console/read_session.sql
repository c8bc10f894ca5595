SELECT seal FROM sessions WHERE fingerprint = $1 AND expires_at > now()
