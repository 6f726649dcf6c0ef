"""Turns a checkout into named SQL."""

READERS = {
    "sqlmesh": "provgraph.readers.projects.sqlmesh.reader",
    "dataform": "provgraph.readers.projects.dataform.reader",
}
