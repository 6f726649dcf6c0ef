"""Lineage that is put into a space without a reader."""

from collections import defaultdict
from dataclasses import replace

from provgraph.index.revisions import revision_records
from provgraph.model.connections import table_dataset
from provgraph.model.lineage import COLUMN_CONTROL, COPY, DATA, ROW_CONTROL, Process, ProcessEdge, ProcessStep, Reading


def copying(source, target, basis="parsed", type="dataset"):
    """Each end is a namespace, a dotted table and a column."""
    tables = [
        table_dataset(namespace, table.split("."), [column], type) for namespace, table, column in (source, target)
    ]
    start, end = (table.name.child(table.columns[0].key) for table in tables)
    step = ProcessStep("expression", source[2], 1, reads=(start,), writes=(end,))
    links = (ProcessEdge(start, end, DATA, (0,)), ProcessEdge(start.whole(), end.whole(), DATA))
    process = Process("COPY", 1, (end.whole(),), (step,), links, basis=basis)
    return Reading("success", datasets=tuple(tables), processes=(process,))


def stating(*lines, **remarks):
    """One statement, with an edge for each line such as `s.a -> t.b.field assumed copy`.

    A keyword gives more about the table of its name, such as `s={"tags": ...}`.
    """
    columns = defaultdict(dict)

    def end(text):
        table, column, field = [*text.split(".", 2), "", ""][:3]
        columns[table] |= {column: None} if column else {}
        name = table_dataset("default", [table]).name
        return name.child(column) if column else name, field

    links = []
    for line in lines:
        source, _, target, *words = line.split()
        (source, read), (target, written) = end(source), end(target)
        kind = next((word for word in words if word.endswith("-control")), DATA)
        effect = COPY * ("copy" in words)
        links.append(
            ProcessEdge(source, target, kind, (), "opaque" in words, effect, "assumed" in words, read, written)
        )
    targets = tuple(dict.fromkeys(link.target.whole() for link in links))
    datasets = (
        replace(table_dataset("default", [name], own), **remarks.get(name, {})) for name, own in columns.items()
    )
    return Reading("success", datasets=tuple(datasets), processes=(Process("COPY", 1, targets, (), tuple(links)),))


def store(space, job, reading):
    with space._store.writing() as snapshot:
        space._store.append(snapshot, *revision_records(snapshot, {job: (reading, b"")}, reader="ready-made"))


def tangle(chance, tables=5):
    """A few edges of any shape and kind, cycles included."""
    datasets = [table_dataset("default", [f"t{number}"], ["a", "b", "c"], "table") for number in range(tables)]

    def column():
        table = chance.choice(datasets)
        return table.name.child(chance.choice(table.columns).key)

    def link():
        source, target = column(), column()
        if chance.random() < 0.25:
            kind, opaque = chance.choice([DATA, ROW_CONTROL]), chance.random() < 0.4
            return ProcessEdge(source.whole(), target.whole(), kind, opaque=opaque)
        source = source.whole() if chance.random() < 0.15 else source
        kind = chance.choice([DATA, DATA, DATA, COLUMN_CONTROL, ROW_CONTROL])
        return ProcessEdge(source, target.whole() if kind == ROW_CONTROL else target, kind)

    links = [link() for _ in range(chance.randint(2, 2 * tables))]
    processes = (Process("COPY", line, (edge.target.whole(),), (), (edge,)) for line, edge in enumerate(links, 1))
    return Reading("success", datasets=tuple(datasets), processes=tuple(processes))


def doubtful(chance, tables=4):
    """A tangle with assumed edges, fields, and opaque edges beside column edges."""

    def end(table):
        return f"t{table}.{chance.choice('abc')}{chance.choice(['', '', '.x', '.y', '.x.z'])}"

    lines = []
    for _ in range(chance.randint(1, 3)):
        source, target = chance.randrange(tables), chance.randrange(tables)
        lines += [f"t{source} -> t{target} opaque"] * (chance.random() < 0.3)
        for _ in range(chance.randint(1, 3)):
            words = chance.choice(["", "copy", "copy", "column-control"]) + " assumed" * (chance.random() < 0.3)
            lines.append(f"{end(source)} -> {end(target)} {words}")
    return stating(*lines)
