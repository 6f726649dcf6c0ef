"""Lineage that is put into a space without a reader."""

from provgraph.model.connections import table_dataset
from provgraph.model.revisions import DATA, Link, Process, Reading, Step
from provgraph.spaces.revising import revising


def copying(source, target, basis="parsed", type="dataset"):
    """Each end is a namespace, a dotted table and a column."""
    tables = [
        table_dataset(namespace, table.split("."), [column], type) for namespace, table, column in (source, target)
    ]
    start, end = (one.name.child(one.columns[0].key) for one in tables)
    step = Step("expression", source[2], 1, reads=(start,), writes=(end,))
    links = (Link(start, end, DATA, (0,)), Link(start.whole(), end.whole(), DATA))
    process = Process("COPY", 1, (end.whole(),), (step,), links, basis=basis)
    return Reading("success", datasets=tuple(tables), processes=(process,))


def store(space, job, reading):
    with space._store.writing() as snapshot:
        space._store.append(snapshot, *revising(snapshot, {job: (reading, b"")}, reader="ready-made"))
