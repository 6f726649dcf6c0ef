TRUNCATE dw.fact_revenue, dw.fact_payment;

-- The rate is a lookup: the currency chooses it, and is not moved.
INSERT INTO dw.fact_revenue (date_key, customer_id, amount_eur)
SELECT d.date_key,
       c.customer_id,
       s.amount * (SELECT r.to_eur
                   FROM accounting.exchange_rate AS r
                   WHERE r.currency = s.currency)
FROM staging.sale AS s
JOIN dw.dim_date AS d ON d.day = s.issued_on
JOIN dw.dim_customer AS c USING (customer_id);

INSERT INTO dw.fact_payment (date_key, invoice_id, amount)
SELECT d.date_key, p.invoice_id, p.amount
FROM staging.payment AS p
JOIN dw.dim_date AS d ON d.day = p.paid_on;
