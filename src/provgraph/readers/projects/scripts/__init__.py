"""Reads a plain SQL file with what its folder provides: its table's name, its columns, defaults and a dialect."""
