"""A loop over what only the warehouse knows runs once, and leaves a placeholder where real names would be."""

from dataclasses import replace

from provgraph.model.lineage import DATA, ROW_CONTROL, Process, ProcessEdge, Reading
from provgraph.model.names import Name


def without_placeholders(reading: Reading) -> Reading:
    """Such a column stands for many, so it is traced by its table. Such a table's edges are not certain."""
    columns = {one.name.child(column.key) for one in reading.datasets for column in one.columns if "{{" in column.name}
    tables = {one.name for one in reading.datasets if "{{" in one.parts[-1]}
    if not columns and not tables:
        return reading
    datasets = (
        replace(one, columns=tuple(column for column in one.columns if one.name.child(column.key) not in columns))
        for one in reading.datasets
    )
    definitions = []
    for one in reading.definitions:
        named = tuple(column for column in one.columns if one.dataset.child(column.key) not in columns)
        definitions.append(one._replace(columns=named, complete=one.complete and named == one.columns))
    processes = (_process(process, columns, tables) for process in reading.processes)
    return replace(reading, datasets=tuple(datasets), definitions=tuple(definitions), processes=tuple(processes))


def _process(process: Process, columns: set[Name], tables: set[Name]) -> Process:
    def widened(names: tuple[Name, ...]) -> tuple[Name, ...]:
        return tuple(dict.fromkeys(name.whole() if name in columns else name for name in names))

    links: dict[object, ProcessEdge] = {}
    for link in sorted(process.links, key=lambda link: not columns.isdisjoint(link[:2])):
        if not columns.isdisjoint(link[:2]):
            kind = DATA if link.kind == DATA else ROW_CONTROL
            link = ProcessEdge(link.source.whole(), link.target.whole(), kind, link.steps, opaque=True)
        link = link._replace(assumed=True) if link.source.whole() in tables else link
        links[link[:3], link.source_field, link.target_field] = link
    return process._replace(
        steps=tuple(step._replace(reads=widened(step.reads), writes=widened(step.writes)) for step in process.steps),
        links=tuple(links.values()),
        references=tuple(one for one in process.references if one.column not in columns),
    )
