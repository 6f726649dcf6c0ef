CREATE TABLE dw.dim_date (
    date_key  integer PRIMARY KEY,
    day       date NOT NULL UNIQUE,
    month     integer NOT NULL,
    year      integer NOT NULL
);

CREATE TABLE dw.dim_customer (
    customer_id  integer PRIMARY KEY,
    name         text NOT NULL,
    country      char(2) NOT NULL,
    segment      text NOT NULL
);

CREATE TABLE dw.fact_revenue (
    date_key     integer NOT NULL REFERENCES dw.dim_date,
    customer_id  integer NOT NULL REFERENCES dw.dim_customer,
    amount_eur   numeric(14, 2)
);

CREATE TABLE dw.fact_payment (
    date_key    integer NOT NULL REFERENCES dw.dim_date,
    invoice_id  integer NOT NULL,
    amount      numeric(14, 2) NOT NULL
);
