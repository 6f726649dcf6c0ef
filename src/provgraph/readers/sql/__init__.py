"""Column-level lineage from SQL. sqlglot parses; names are resolved here."""
