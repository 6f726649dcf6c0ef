"""Lineage from dbt's manifest.json, and the catalog.json beside it."""

READERS = {"dbt": "provgraph.readers.dbt.reader"}
