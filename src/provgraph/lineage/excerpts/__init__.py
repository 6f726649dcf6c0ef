"""Lineage as it stands, in the form from which it is exported: of a space, a job, a trace or a query."""
