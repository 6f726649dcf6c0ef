"""Looks up the routines, types, packages and triggers that a script can see: its own, and those of other files."""

from collections.abc import Iterator, Sequence

from provgraph.model.facts import by_subject, facts_of
from provgraph.model.lineage import Definition, Fact
from provgraph.model.migrations import RENAMED
from provgraph.model.names import Column, Dataset, Name, routine_name
from provgraph.model.routines import SIGNATURE, Signature
from provgraph.model.schemas import UNKNOWN, Catalog, Shape, altered
from provgraph.readers.sql.routines.blocks import Path
from provgraph.readers.sql.tables import Tables


class Lookahead:
    """A catalog that also knows what an earlier pass over the same file found further down in it."""

    def __init__(self, catalog: Catalog, ahead: dict[Name, Shape]) -> None:
        self.catalog = catalog
        self.ahead = ahead
        self.answers: dict[Name, Shape] = {}  # the first answers given to code that runs after the whole file
        self.deferred = False

    def shape(self, dataset: Name) -> Shape:
        shape = self.ahead.get(dataset) or self.catalog.shape(dataset)
        if self.deferred:
            self.answers.setdefault(dataset, shape)
        return shape

    def changed_shapes(self, definitions: Sequence[Definition]) -> dict[Name, Shape]:
        """Return the shapes that the file defines differently from what its routines were given."""
        final = {
            definition.dataset: altered(UNKNOWN, definition)
            for definition in definitions
            if definition.action == "create"
        }
        return {
            name: shape
            for name, shape in final.items()
            if name in self.answers and _content(self.answers[name]) != _content(shape)
        }


def _content(shape: Shape) -> tuple[object, ...]:
    return shape.columns, shape.complete, shape.facts


def _extended(shape: Shape, columns: Sequence[Column], facts: Sequence[Fact]) -> Shape:
    """Return the shape with more columns and facts, which replace those about the same subjects."""
    by_key = {column.key: column for column in (*shape.columns, *columns)}
    return Shape(tuple(by_key.values()), facts=tuple(by_subject((*shape.facts, *facts)).values()))


class Library:
    """What is known of routines, by name and topic. The topics are listed in `model/routines.py`."""

    def __init__(self, tables: Tables, lookahead: Lookahead) -> None:
        self.tables = tables
        self.lookahead = lookahead
        self._defined: dict[Name, Shape] = {}
        self._labels: dict[Name, tuple[str, ...]] = {}
        self._first_overloads: dict[Name, str] = {}

    def folded(self, path: Path) -> tuple[Column, ...]:
        """Return the parts of a routine's name, folded by the dialect's rules."""
        parts = tuple(map(self.tables.rules.part, path))
        ignores_case = self.tables.rules.routine_names_ignore_case
        return (*parts[:-1], Column(parts[-1].key.lower(), parts[-1].name)) if ignores_case and parts else parts

    def placed(self, path: Path) -> tuple[Column, ...]:
        """Return the full name of a routine or a type that is being created."""
        return self._qualified(self.folded(path), self.tables.search_path[0])

    def _qualified(self, parts: tuple[Column, ...], prefix: Sequence[Column]) -> tuple[Column, ...]:
        missing = len(prefix) if self.tables.rules.packages and len(parts) < 3 else len(prefix) + 1 - len(parts)
        return (*prefix[: max(missing, 0)], *parts) if parts[0] not in prefix else parts

    def name(self, parts: Sequence[Column], suffix: str = "") -> Name:
        """Return the name under which a topic or a result of a routine is defined."""
        keys = tuple(part.key for part in parts)
        built_in = len(keys) == 2 and keys[0] == self.tables.rules.built_in_schema
        return routine_name(self.tables.namespace, keys[1:] if built_in else keys, suffix)

    def label(self, parts: Sequence[Column]) -> str:
        """Return a routine's name as it is shown."""
        built_in = len(parts) == 2 and parts[0].key == self.tables.rules.built_in_schema
        return ".".join(part.name for part in parts[built_in:])

    def add(
        self, parts: Sequence[Column], topic: str, columns: Sequence[Column] = (), facts: Sequence[Fact] = ()
    ) -> None:
        """Define columns or facts under one topic of a routine."""
        name = self.name(parts, topic)
        self._defined[name] = _extended(self._defined.get(name, UNKNOWN), columns, facts)
        self._labels[name] = (*(part.name for part in parts[:-1]), f"{parts[-1].name} ({topic})")

    def is_further_overload(self, parts: Sequence[Column], key: str) -> bool:
        """Note a routine's definition, and return whether the script's first of that name has other parameters."""
        return self._first_overloads.setdefault(self.name(parts), key) != key

    def find(self, parts: tuple[Column, ...], topic: str, inside: Sequence[Column] = ()) -> Shape | None:
        """Return what is known of a name under a topic, as code in the routine `inside` would resolve it."""
        for name in dict.fromkeys(self.name(candidate, topic) for candidate in self._candidates(parts, inside)):
            if (shape := self.exactly(name)) is not None:
                return shape
        return None

    def exactly(self, name: Name) -> Shape | None:
        """Return what is known under a full name, or None if it is not defined or has been dropped."""
        local = self._defined.get(name)
        shape = self.lookahead.ahead.get(name) or local or self.lookahead.catalog.shape(name)
        self.lookahead.answers.setdefault(name, shape)
        if self.tables.is_migration and not self.tables.migrates and local:
            return self._as_last_defined(name, shape)
        if shape.is_gone and self.tables.migrates:  # a migration may name it as it was called then
            renamed = self.lookahead.catalog.shape(routine_name(name.namespace, name.routine, RENAMED)).columns
            keys = tuple(part.key for part in renamed)
            return self.exactly(routine_name(name.namespace, keys, name.routine_suffix or "")) if keys else None
        return None if shape == UNKNOWN or shape.is_gone else shape

    def _as_last_defined(self, name: Name, local: Shape) -> Shape:
        """Apply later migrations' definitions, which are the ones that a migration's routine will call."""
        later = self.lookahead.catalog.shape(name)
        return _extended(local, later.columns, later.facts)

    def _candidates(self, parts: tuple[Column, ...], inside: Sequence[Column]) -> Iterator[tuple[Column, ...]]:
        """Yield the full names that a name may mean, nearest first."""
        if self.tables.rules.packages:
            yield from ((*inside[:length], *parts) for length in range(len(inside), 0, -1))
        yield from (self._qualified(parts, prefix) for prefix in self.tables.search_path)
        yield parts
        if len(parts) == 1 and len(inside) > 1:  # beside its caller
            yield (*inside[:-1], *parts)

    def signatures(self, path: Path, inside: Sequence[Column]) -> list[Signature]:
        """Return the overloads of the routine that a name means."""
        return facts_of(self.find(self.folded(path), SIGNATURE, inside), Signature)

    def definitions(self) -> list[Definition]:
        return [Definition(name, "create", shape.columns, facts=shape.facts) for name, shape in self._defined.items()]

    def datasets(self) -> list[Dataset]:
        """Return a dataset for each definition, to give it a label."""
        return [Dataset(name, parts, "routine") for name, parts in self._labels.items()]
