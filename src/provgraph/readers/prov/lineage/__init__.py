"""Derives datasets, processes and edges from a PROV document."""
