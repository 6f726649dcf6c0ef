-- The accounting system. Everything else in the sample comes from these tables.

CREATE TABLE accounting.customer (
    id          integer PRIMARY KEY,
    name        text NOT NULL,
    country     char(2) NOT NULL,
    credit_cap  numeric(12, 2),
    fax         text
);

CREATE TABLE accounting.invoice (
    id           integer PRIMARY KEY,
    customer_id  integer NOT NULL REFERENCES accounting.customer,
    issued_on    date NOT NULL,
    currency     char(3) NOT NULL,
    status       text NOT NULL,
    is_test      boolean NOT NULL,
    voided_at    timestamp
);

CREATE TABLE accounting.invoice_line (
    invoice_id  integer NOT NULL REFERENCES accounting.invoice,
    quantity    integer NOT NULL,
    unit_price  numeric(12, 2) NOT NULL
);

CREATE TABLE accounting.payment (
    invoice_id  integer NOT NULL REFERENCES accounting.invoice,
    paid_on     date NOT NULL,
    amount      numeric(12, 2) NOT NULL
);

CREATE TABLE accounting.exchange_rate (
    currency  char(3) PRIMARY KEY,
    to_eur    numeric(12, 6) NOT NULL
);

CREATE TABLE accounting.expense (
    booked_on    date NOT NULL,
    centre_code  char(4) NOT NULL,
    gross        numeric(12, 2) NOT NULL,
    tax          numeric(12, 2) NOT NULL,
    approved     char(1) NOT NULL
);

CREATE TABLE accounting.cost_centre (
    code        char(4) PRIMARY KEY,
    department  text NOT NULL
);
