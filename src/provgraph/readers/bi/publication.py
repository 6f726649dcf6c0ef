"""What one file of a reporting tool publishes: reports, the models behind them, and their descriptions."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from provgraph.model.connections import Connection
from provgraph.model.lineage import Reading
from provgraph.model.names import DEFAULT_NAMESPACE, Column, Name, NameKind
from provgraph.model.schemas import Catalog
from provgraph.readers.etl.databases import Database
from provgraph.readers.etl.findings import Findings, Table
from provgraph.readers.registry import Source
from provgraph.readers.secrets import masked_text


class Publication(Findings):
    def __init__(self, source: Source, catalog: Catalog, alone: bool) -> None:
        super().__init__(source, catalog)
        self.databases: set[str] = set()
        self._alone = alone
        self._descriptions: dict[Name, str] = {}

    def own(self, kind: NameKind, parts: Sequence[str], within: str = "", job: str = "") -> Table:
        """A report or a model. It belongs to its file, so it never merges with another file's."""
        name = Name.of(
            self.source.settings.namespace, kind, job or self.source.job, *filter(None, [within]), *parts[1:]
        )
        return self.table(name, [part or "(no name)" for part in parts], kind)

    def database(self, connection: Connection) -> Database:
        self.databases.add(connection.label.lower())
        return Database.behind(self, connection, self._alone)

    def describe(self, name: Name, text: str) -> None:
        if text.strip():
            self._descriptions[name] = masked_text(text.strip())

    def reading(self) -> Reading:
        reading = super().reading()
        datasets = []
        for one in reading.datasets:
            names = (one.name, *(one.name.child(column.key) for column in one.columns))
            told = tuple((name.column or "", self._descriptions[name]) for name in names if name in self._descriptions)
            datasets.append(replace(one, descriptions=told))
        return replace(reading, datasets=tuple(datasets))


def field(table: Table, key: str, shown: str = "") -> Name:
    """A column whose key is kept as it is, for tools in which `Show` and `SHOW` are two fields."""
    table.columns.setdefault(key, Column(key, shown or key))
    return table.name.child(key)


def published(source: Source, catalog: Catalog, trace: Callable[[Publication], None]) -> Reading:
    """A namespace that the user names stands for the file's database, unless that turns out to be one of several."""
    publication = Publication(source, catalog, alone=True)
    trace(publication)
    if len(publication.databases) > 1 and source.settings.namespace != DEFAULT_NAMESPACE:
        publication = Publication(source, catalog, alone=False)
        trace(publication)
    return publication.reading()
