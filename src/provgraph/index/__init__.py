"""The SQL tables that are derived from the log, and the current graph that is projected from them."""
