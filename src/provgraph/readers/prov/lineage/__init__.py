"""The edges that a PROV document gives."""
