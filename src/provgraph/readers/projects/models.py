"""Adds a model's properties to the reading of its query: descriptions, keys and tests.

SQLMesh and Dataform share it.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace

from provgraph.model.lineage import ROW_CONTROL, Process, ProcessStep, Reading, Reference
from provgraph.model.names import Column, Dataset, Name
from provgraph.model.schemas import UNKNOWN, Catalog, Shape, altered


@dataclass(slots=True)
class ModelMetadata:
    """The descriptions, tags and owner that a model's settings give. Columns are spelled as they are there."""

    description: str = ""
    columns: Mapping[str, str] = field(default_factory=dict)  # their descriptions
    tags: Collection[str] = ()
    column_tags: Mapping[str, Collection[str]] = field(default_factory=dict)
    owner: str = ""


class ExtendedCatalog:
    """A catalog that adds the tables which an earlier reading of the same file creates."""

    def __init__(self, catalog: Catalog, reading: Reading) -> None:
        self._catalog = catalog
        created = (definition for definition in reading.definitions if definition.action == "create")
        self._shapes = {definition.dataset: altered(UNKNOWN, definition) for definition in created}

    def shape(self, dataset: Name) -> Shape:
        return self._shapes.get(dataset) or self._catalog.shape(dataset)


def created_table(reading: Reading, last_name: str) -> Dataset | None:
    """Return the table or view of this last name that the reading creates."""
    created = {definition.dataset for definition in reading.definitions if definition.action == "create"}
    matches = (
        dataset
        for dataset in reading.datasets
        if dataset.name in created and dataset.parts[-1].lower() == last_name.lower()
    )
    return next(matches, None)


def columns_named(table: Dataset, names: Iterable[str]) -> list[Column]:
    """Return the table's columns that have these names, in any case."""
    by_name = {column.name.lower(): column for column in table.columns}
    return list(dict.fromkeys(by_name[name.lower()] for name in names if name.lower() in by_name))


def annotated_table(table: Dataset, metadata: ModelMetadata) -> Dataset:
    """Return the table with its descriptions, tags and owner."""
    described = {"": metadata.description}
    tags = [("", tag) for tag in metadata.tags]
    for name, text in metadata.columns.items():
        described |= {column.key: text for column in columns_named(table, [name])}
    for name, column_tags in metadata.column_tags.items():
        tags += ((column.key, tag) for column in columns_named(table, [name]) for tag in column_tags)
    keys = ("", *(column.key for column in table.columns))
    return replace(
        table,
        descriptions=tuple((key, described[key]) for key in keys if described.get(key)),
        tags=tuple(dict.fromkeys(tags)),
        owners=(("", metadata.owner),) if metadata.owner else (),
    )


def with_metadata(reading: Reading, table: Dataset, metadata: ModelMetadata) -> Reading:
    """Return the reading with descriptions, tags and an owner on one table."""
    datasets = (
        annotated_table(dataset, metadata) if dataset.name == table.name else dataset for dataset in reading.datasets
    )
    return replace(reading, datasets=tuple(datasets))


def with_keys(reading: Reading, table: Dataset, names: Iterable[str], text: str, line: int) -> Reading:
    """Add row control from the sources of these columns, as the tool merges or filters rows by them."""
    keys = {table.name.child(column.key) for column in columns_named(table, names)}

    def keyed(process: Process) -> Process:
        edges = [edge for edge in process.edges if edge.target in keys and edge.source.column]
        known = {edge.source for edge in process.edges if edge.kind == ROW_CONTROL and edge.target == table.name}
        if not (added := {edge.source: edge for edge in edges if edge.source not in known}):
            return process
        step = ProcessStep("where", text, line, reads=tuple(added), writes=(table.name,))
        control = (
            edge._replace(target=table.name, kind=ROW_CONTROL, steps=(len(process.steps),), effect="", target_field="")
            for edge in added.values()
        )
        return process._replace(steps=(*process.steps, step), edges=(*process.edges, *control))

    return replace(reading, processes=tuple(map(keyed, reading.processes)))


def with_test(reading: Reading, table: Dataset, test: str, names: Iterable[str], line: int) -> Reading:
    """Add a test that references these columns of the table."""
    references = tuple(Reference(table.name.child(column.key), line) for column in columns_named(table, names))
    process = Process("TEST", line, references=references, routine=test)
    return replace(reading, processes=(*reading.processes, process)) if references else reading


def as_test(reading: Reading, test: str) -> Reading:
    """Convert the reading of a query to that of a test, which references columns and moves no data."""
    results = {dataset.name for dataset in reading.datasets if dataset.type == "result"}

    def tested(process: Process) -> Process:
        if not results.intersection(process.targets):
            return process
        named = {edge.source: process.line for edge in process.edges} | dict(process.references)
        tables = {name.whole() for name in named if name.column}
        references = (Reference(name, line) for name, line in named.items() if name not in tables)
        return Process("TEST", process.line, references=tuple(references), routine=test)

    problems = tuple(
        problem for problem in reading.problems if not problem.message.startswith("* cannot")
    )  # a test outputs no columns
    return replace(
        reading,
        status="success" if reading.status == "missing-metadata" and not problems else reading.status,
        problems=problems,
        datasets=tuple(dataset for dataset in reading.datasets if dataset.name not in results),
        definitions=tuple(definition for definition in reading.definitions if definition.dataset not in results),
        processes=tuple(map(tested, reading.processes)),
        statements=tuple(
            statement._replace(operation="TEST", moves_data=False, status=statement.status if problems else "success")
            for statement in reading.statements
        ),
    )
