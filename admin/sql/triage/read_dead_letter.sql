SELECT * FROM dead_letter_details WHERE id = $2 AND merchant = $1
