CREATE VIEW dw.monthly_revenue AS
SELECT d.year, d.month, c.segment, sum(f.amount_eur) AS revenue_eur, count(*) AS sales
FROM dw.fact_revenue AS f
JOIN dw.dim_date AS d USING (date_key)
JOIN dw.dim_customer AS c USING (customer_id)
GROUP BY d.year, d.month, c.segment;

CREATE VIEW dw.yearly_payments AS
SELECT d.year, sum(p.amount) AS received
FROM dw.fact_payment AS p
JOIN dw.dim_date AS d USING (date_key)
GROUP BY d.year;
