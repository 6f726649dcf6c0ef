"""Turns a checkout of dbt, SQLMesh, Dataform or plain scripts into SQL whose tables are named."""

READERS = {
    "sqlmesh": "provgraph.readers.projects.sqlmesh.reader",
    "dataform": "provgraph.readers.projects.dataform.reader",
}
