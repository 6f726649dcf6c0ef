"""Reads column-level lineage from SQL.

Each layer imports only the ones before it. `dialects` has the traits of each dialect. `lexer` finds quotes, comments
and statement ends, and `parse/` hands statements to sqlglot. `tables` finds the table that a name means. `query/`
resolves the columns of a query, `statements/` traces what a statement writes, and `routines/` runs a script's
statements and procedural code in order. `reader` reads one script. `preprocess/` and `migrations/` wrap it.
"""
