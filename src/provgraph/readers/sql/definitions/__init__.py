"""CREATE and ALTER of tables, views and synonyms."""
