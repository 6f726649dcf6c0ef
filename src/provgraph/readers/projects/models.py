"""What SQLMesh's and Dataform's models have in common: a query that fills a table, remarks on it, and tests of it."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace

from provgraph.model.lineage import ROW_CONTROL, Process, ProcessStep, Reading, Reference
from provgraph.model.names import Column, Dataset, Name
from provgraph.model.schemas import Catalog, Shape


@dataclass(slots=True)
class Remarks:
    """What a model's settings say of its table. Columns are named as they are written there."""

    description: str = ""
    columns: Mapping[str, str] = field(default_factory=dict)  # their descriptions
    tags: Collection[str] = ()
    column_tags: Mapping[str, Collection[str]] = field(default_factory=dict)
    owner: str = ""


class Knowing:
    """A catalog that also knows the tables which another reading of the same file creates."""

    def __init__(self, catalog: Catalog, reading: Reading) -> None:
        self._catalog = catalog
        created = (one for one in reading.definitions if one.action == "create")
        self._shapes = {one.dataset: Shape(one.columns, one.complete) for one in created}

    def shape(self, dataset: Name) -> Shape:
        return self._shapes.get(dataset) or self._catalog.shape(dataset)


def table_in(reading: Reading, last_name: str) -> Dataset | None:
    """Return the table or view of this last name that the reading creates."""
    created = {one.dataset for one in reading.definitions if one.action == "create"}
    found = (one for one in reading.datasets if one.name in created and one.parts[-1].lower() == last_name.lower())
    return next(found, None)


def columns_named(table: Dataset, names: Iterable[str]) -> list[Column]:
    by_name = {column.name.lower(): column for column in table.columns}
    return list(dict.fromkeys(by_name[name.lower()] for name in names if name.lower() in by_name))


def remarked(table: Dataset, remarks: Remarks) -> Dataset:
    described = {"": remarks.description}
    tags = [("", tag) for tag in remarks.tags]
    for name, text in remarks.columns.items():
        described |= {column.key: text for column in columns_named(table, [name])}
    for name, own in remarks.column_tags.items():
        tags += ((column.key, tag) for column in columns_named(table, [name]) for tag in own)
    keys = ("", *(column.key for column in table.columns))
    return replace(
        table,
        descriptions=tuple((key, described[key]) for key in keys if described.get(key)),
        tags=tuple(dict.fromkeys(tags)),
        owners=(("", remarks.owner),) if remarks.owner else (),
    )


def with_remarks(reading: Reading, table: Dataset, remarks: Remarks) -> Reading:
    datasets = (remarked(one, remarks) if one.name == table.name else one for one in reading.datasets)
    return replace(reading, datasets=tuple(datasets))


def with_keys(reading: Reading, table: Dataset, names: Iterable[str], text: str, line: int) -> Reading:
    """Return the reading with what fills these columns as row control, as the tool merges or filters rows by them."""
    keys = {table.name.child(column.key) for column in columns_named(table, names)}

    def keyed(process: Process) -> Process:
        links = [link for link in process.links if link.target in keys and link.source.column]
        known = {link.source for link in process.links if link.kind == ROW_CONTROL and link.target == table.name}
        if not (added := {link.source: link for link in links if link.source not in known}):
            return process
        step = ProcessStep("where", text, line, reads=tuple(added), writes=(table.name,))
        control = (
            link._replace(target=table.name, kind=ROW_CONTROL, steps=(len(process.steps),), effect="", target_field="")
            for link in added.values()
        )
        return process._replace(steps=(*process.steps, step), links=(*process.links, *control))

    return replace(reading, processes=tuple(map(keyed, reading.processes)))


def with_test(reading: Reading, table: Dataset, test: str, names: Iterable[str], line: int) -> Reading:
    """Return the reading with a test that needs these columns of the table."""
    references = tuple(Reference(table.name.child(column.key), line) for column in columns_named(table, names))
    process = Process("TEST", line, references=references, routine=test)
    return replace(reading, processes=(*reading.processes, process)) if references else reading


def as_test(reading: Reading, test: str) -> Reading:
    """Return the reading of a query as that of a test, which names columns and moves no data."""
    results = {dataset.name for dataset in reading.datasets if dataset.type == "result"}

    def tested(process: Process) -> Process:
        if not results.intersection(process.targets):
            return process
        named = {link.source: process.line for link in process.links} | dict(process.references)
        tables = {name.whole() for name in named if name.column}
        references = (Reference(name, line) for name, line in named.items() if name not in tables)
        return Process("TEST", process.line, references=tuple(references), routine=test)

    problems = tuple(one for one in reading.problems if not one.message.startswith("* cannot"))  # it keeps no column
    return replace(
        reading,
        status="success" if reading.status == "missing-metadata" and not problems else reading.status,
        problems=problems,
        datasets=tuple(one for one in reading.datasets if one.name not in results),
        definitions=tuple(one for one in reading.definitions if one.dataset not in results),
        processes=tuple(map(tested, reading.processes)),
        statements=tuple(
            one._replace(operation="TEST", moves_data=False, status=one.status if problems else "success")
            for one in reading.statements
        ),
    )
