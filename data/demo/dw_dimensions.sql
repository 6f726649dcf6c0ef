INSERT INTO dw.dim_date
SELECT to_char(day, 'YYYYMMDD')::integer, day, extract(month FROM day), extract(year FROM day)
FROM generate_series(date '2020-01-01', date '2035-12-31', interval '1 day') AS days (day)
ON CONFLICT DO NOTHING;

MERGE INTO dw.dim_customer AS d
USING (
    SELECT customer_id, name, country,
           CASE WHEN credit_cap >= 50000 THEN 'key account' ELSE 'standard' END AS segment
    FROM staging.customer
) AS s ON s.customer_id = d.customer_id
WHEN MATCHED THEN
    UPDATE SET name = s.name, country = s.country, segment = s.segment
WHEN NOT MATCHED THEN
    INSERT VALUES (s.customer_id, s.name, s.country, s.segment);
