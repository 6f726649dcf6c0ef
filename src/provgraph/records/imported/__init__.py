"""Stores another system's PROV document as a record."""
