-- Three columns decide which invoices count. None of them is copied.
CREATE TABLE staging.sale AS
SELECT i.id AS invoice_id,
       i.customer_id,
       i.issued_on,
       i.currency,
       l.quantity * l.unit_price AS amount
FROM accounting.invoice AS i
JOIN accounting.invoice_line AS l ON l.invoice_id = i.id
WHERE i.status = 'posted'
  AND NOT i.is_test
  AND i.voided_at IS NULL;

CREATE TABLE staging.payment AS
SELECT * FROM accounting.payment;
