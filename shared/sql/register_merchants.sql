INSERT INTO merchants (name, mode) SELECT * FROM unnest($1::text[], $2::text[]) ON CONFLICT DO NOTHING
