"""Selects the current lineage to export: that of a space, a job, a trace or a query."""
