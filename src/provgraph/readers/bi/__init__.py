"""Reporting tools. Their readers build the graph of steps and fields that the ETL readers do."""

READERS = {name: f"provgraph.readers.bi.{name}.reader" for name in ("tableau", "ssrs", "powerbi")}
