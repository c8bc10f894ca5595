SELECT * FROM exception_details WHERE id = $2 AND merchant = $1
