-- The company's own branches are booked as customers. Only their names tell them apart.
CREATE TABLE staging.customer AS
WITH tidied AS (
    SELECT id, trim(name) AS name, country, credit_cap, fax
    FROM accounting.customer
    WHERE name NOT LIKE 'Branch:%'
)
SELECT id AS customer_id, name, country, credit_cap
FROM tidied;
