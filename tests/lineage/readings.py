"""Lineage that is put into a space without a reader."""

from provgraph.model.connections import table_dataset
from provgraph.model.revisions import COLUMN_CONTROL, DATA, ROW_CONTROL, Link, Process, Reading, Step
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


def tangle(chance, tables=5):
    """A few edges of any shape and kind, cycles included."""
    datasets = [table_dataset("default", [f"t{number}"], ["a", "b", "c"], "table") for number in range(tables)]

    def column():
        one = chance.choice(datasets)
        return one.name.child(chance.choice(one.columns).key)

    def link():
        source, target = column(), column()
        if chance.random() < 0.25:
            kind, opaque = chance.choice([DATA, ROW_CONTROL]), chance.random() < 0.4
            return Link(source.whole(), target.whole(), kind, opaque=opaque)
        source = source.whole() if chance.random() < 0.15 else source
        kind = chance.choice([DATA, DATA, DATA, COLUMN_CONTROL, ROW_CONTROL])
        return Link(source, target.whole() if kind == ROW_CONTROL else target, kind)

    links = [link() for _ in range(chance.randint(2, 2 * tables))]
    processes = (Process("COPY", line, (one.target.whole(),), (), (one,)) for line, one in enumerate(links, 1))
    return Reading("success", datasets=tuple(datasets), processes=tuple(processes))
