"""Live databases: a harvest turns one into files, so that they have revisions like any others."""

READERS = {"harvest": "provgraph.readers.database.reader"}
