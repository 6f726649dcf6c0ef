"""Reads live databases. A harvest turns a database into files, which then have revisions like any others."""

READERS = {"harvest": "provgraph.readers.database.reader"}
