"""Turns a script into blocks. The SQL statements inside them stay text, and are parsed when they are traced."""
