UPDATE events SET rerun_on_repeat = true WHERE id = ANY ($1) AND NOT rerun_on_repeat
