"""The routines, types, packages and triggers that a script can see: its own, and those of other files."""

from collections.abc import Iterator, Sequence

from provgraph.model.facts import by_subject, facts_of
from provgraph.model.lineage import Definition, Fact
from provgraph.model.migrations import RENAMED
from provgraph.model.names import Column, Dataset, Name, routine_name
from provgraph.model.routines import SIGNATURE, Signature
from provgraph.model.schemas import UNKNOWN, Catalog, Shape, altered
from provgraph.readers.sql.routines.blocks import Path
from provgraph.readers.sql.tables import Tables


class Foresight:
    """A catalog that also knows what an earlier reading of the same file found further down in it."""

    def __init__(self, catalog: Catalog, ahead: dict[Name, Shape]) -> None:
        self.catalog = catalog
        self.ahead = ahead
        self.told: dict[Name, Shape] = {}  # the first answers to code that runs only after the whole file has
        self.deferred = False

    def shape(self, dataset: Name) -> Shape:
        shape = self.ahead.get(dataset) or self.catalog.shape(dataset)
        if self.deferred:
            self.told.setdefault(dataset, shape)
        return shape

    def news(self, definitions: Sequence[Definition]) -> dict[Name, Shape]:
        """What the file defines otherwise than its routines were told."""
        final = {one.dataset: altered(UNKNOWN, one) for one in definitions if one.action == "create"}
        return {
            name: shape
            for name, shape in final.items()
            if name in self.told and _content(self.told[name]) != _content(shape)
        }


def _content(shape: Shape) -> tuple[object, ...]:
    return shape.columns, shape.complete, shape.facts


def _extended(shape: Shape, columns: Sequence[Column], facts: Sequence[Fact]) -> Shape:
    """Return the shape with more columns and facts, which replace those about the same subjects."""
    by_key = {column.key: column for column in (*shape.columns, *columns)}
    return Shape(tuple(by_key.values()), facts=tuple(by_subject((*shape.facts, *facts)).values()))


class Library:
    def __init__(self, tables: Tables, foresight: Foresight) -> None:
        self.tables = tables
        self.foresight = foresight
        self._own: dict[Name, Shape] = {}
        self._labels: dict[Name, tuple[str, ...]] = {}
        self._first_overloads: dict[Name, str] = {}

    def folded(self, path: Path) -> tuple[Column, ...]:
        parts = tuple(map(self.tables.rules.part, path))
        ignores_case = self.tables.rules.routine_names_ignore_case
        return (*parts[:-1], Column(parts[-1].key.lower(), parts[-1].name)) if ignores_case and parts else parts

    def placed(self, path: Path) -> tuple[Column, ...]:
        """The full name of what is created."""
        return self._qualified(self.folded(path), self.tables.search_path[0])

    def _qualified(self, parts: tuple[Column, ...], prefix: Sequence[Column]) -> tuple[Column, ...]:
        missing = len(prefix) if self.tables.rules.packages and len(parts) < 3 else len(prefix) + 1 - len(parts)
        return (*prefix[: max(missing, 0)], *parts) if parts[0] not in prefix else parts

    def name(self, parts: Sequence[Column], suffix: str = "") -> Name:
        keys = tuple(part.key for part in parts)
        built_in = len(keys) == 2 and keys[0] == self.tables.rules.built_in_schema
        return routine_name(self.tables.namespace, keys[1:] if built_in else keys, suffix)

    def label(self, parts: Sequence[Column]) -> str:
        built_in = len(parts) == 2 and parts[0].key == self.tables.rules.built_in_schema
        return ".".join(part.name for part in parts[built_in:])

    def add(
        self, parts: Sequence[Column], topic: str, columns: Sequence[Column] = (), facts: Sequence[Fact] = ()
    ) -> None:
        name = self.name(parts, topic)
        self._own[name] = _extended(self._own.get(name, UNKNOWN), columns, facts)
        self._labels[name] = (*(part.name for part in parts[:-1]), f"{parts[-1].name} ({topic})")

    def is_further_overload(self, parts: Sequence[Column], key: str) -> bool:
        """Note a routine's definition, and return whether the script's first of that name has other parameters."""
        return self._first_overloads.setdefault(self.name(parts), key) != key

    def find(self, parts: tuple[Column, ...], topic: str, inside: Sequence[Column] = ()) -> Shape | None:
        """What is known of a name, as code in the routine `inside` means it."""
        for name in dict.fromkeys(self.name(one, topic) for one in self._candidates(parts, inside)):
            if (found := self.exactly(name)) is not None:
                return found
        return None

    def exactly(self, name: Name) -> Shape | None:
        own = self._own.get(name)
        shape = self.foresight.ahead.get(name) or own or self.foresight.catalog.shape(name)
        self.foresight.told.setdefault(name, shape)
        if self.tables.is_migration and not self.tables.migrates and own:
            return self._as_last_defined(name, shape)
        if shape.is_gone and self.tables.migrates:  # a migration may name it as it was called then
            renamed = self.foresight.catalog.shape(routine_name(name.namespace, name.routine, RENAMED)).columns
            keys = tuple(part.key for part in renamed)
            return self.exactly(routine_name(name.namespace, keys, name.routine_suffix or "")) if keys else None
        return None if shape == UNKNOWN or shape.is_gone else shape

    def _as_last_defined(self, name: Name, own: Shape) -> Shape:
        """A routine of a migration calls what later migrations have put in place of its file's routines."""
        later = self.foresight.catalog.shape(name)
        return _extended(own, later.columns, later.facts)

    def _candidates(self, parts: tuple[Column, ...], inside: Sequence[Column]) -> Iterator[tuple[Column, ...]]:
        if self.tables.rules.packages:
            yield from ((*inside[:length], *parts) for length in range(len(inside), 0, -1))
        yield from (self._qualified(parts, prefix) for prefix in self.tables.search_path)
        yield parts
        if len(parts) == 1 and len(inside) > 1:  # beside its caller
            yield (*inside[:-1], *parts)

    def signatures(self, path: Path, inside: Sequence[Column]) -> list[Signature]:
        return facts_of(self.find(self.folded(path), SIGNATURE, inside), Signature)

    def definitions(self) -> list[Definition]:
        return [Definition(name, "create", shape.columns, facts=shape.facts) for name, shape in self._own.items()]

    def datasets(self) -> list[Dataset]:
        return [Dataset(name, parts, "routine") for name, parts in self._labels.items()]
