"""Notes all that one statement reads of its script's state, and all that it changes there.

While the statement is traced, each mapping of that state is behind a stand-in. A use that a stand-in cannot describe
spoils the statement's result, which is then not reused.
"""

from collections.abc import Iterator, MutableMapping
from dataclasses import fields
from itertools import islice
from typing import Any

from provgraph.model.lineage import Definition
from provgraph.model.names import Name
from provgraph.model.schemas import Catalog, Shape
from provgraph.readers.flow.nodes import Field
from provgraph.readers.sql.table_state import Table
from provgraph.readers.sql.tables import Tables
from provgraph.readers.statement_results import Item, TableState

CATALOG, TABLES = "lookahead.catalog", "tables.permanent"
ABSENT = "absent"  # the answer for a key that is not there
ANY_KEY = None  # the key of the question whether a mapping holds anything

_TEMPORARY_ONLY = ("contents", "formulas", "declared_temporary", "view")
_TABLE_FIELDS = {"name", "parts", "shape", "type", "written", "columns", "leaves", "global_temporary", "warning"}


def knows_tables() -> bool:
    """Return whether `TableState` accounts for every field of a table."""
    return {field.name for field in fields(Table)} == {*_TABLE_FIELDS, *_TEMPORARY_ONLY}


class Watch:
    """What one statement has done so far."""

    def __init__(self) -> None:
        self.consulted: dict[tuple[str, Any], Any] = {}  # only the first answers, which it has not caused itself
        self.added: list[Item] = []
        self.definitions: list[tuple[Name, Shape | None, Definition]] = []
        self.spoiled = False


class WatchedCatalog:
    def __init__(self, catalog: Catalog, watch: Watch) -> None:
        self._catalog, self._watch = catalog, watch

    def shape(self, dataset: Name) -> Shape:
        shape = self._watch.consulted[CATALOG, dataset] = self._catalog.shape(dataset)
        return shape


def answer(held: Any, key: Any) -> Any:
    """Return what a watched mapping or set says of a key."""
    if key is ANY_KEY:
        return bool(held)
    if key not in held:
        return ABSENT
    return True if isinstance(held, set) else (held[key],)


class Watched(MutableMapping[Any, Any]):
    """Stands in for a mapping or a set of plain values. Looking up a key and adding one can be repeated later."""

    def __init__(self, part: str, held: Any, watch: Watch) -> None:
        self._part, self._held, self._watch = part, held, watch
        self._own: set[Any] = set()  # the keys that the statement has set

    def _note(self, key: Any) -> None:
        if key not in self._own and (self._part, key) not in self._watch.consulted:
            self._watch.consulted[self._part, key] = answer(self._held, key)

    def __contains__(self, key: Any) -> bool:
        self._note(key)
        return key in self._held

    def __getitem__(self, key: Any) -> Any:
        self._note(key)
        return self._held[key]

    def get(self, key: Any, default: Any = None) -> Any:
        self._note(key)
        return self._held.get(key, default)

    def __bool__(self) -> bool:
        if not self._own:
            self._note(ANY_KEY)
        return bool(self._held)

    def __setitem__(self, key: Any, value: Any) -> None:
        self._held[key] = value
        self._added(key, value)

    def add(self, key: Any) -> None:
        self._held.add(key)
        self._added(key, None)

    def _added(self, key: Any, value: Any) -> None:
        self._own.add(key)
        self._watch.added.append((self._part, key, value))

    def __iter__(self) -> Iterator[Any]:
        if self:
            self._watch.spoiled = True
        keys: Iterator[Any] = iter(self._held)
        return keys

    def __len__(self) -> int:
        if self:
            self._watch.spoiled = True
        return len(self._held)

    def __delitem__(self, key: Any) -> None:
        self._watch.spoiled = True
        del self._held[key]

    def __getattr__(self, name: str) -> Any:
        self._watch.spoiled = True
        return getattr(self._held, name)

    # Python looks operators up on the class, so `__getattr__` does not see them.

    def __or__(self, other: Any) -> Any:
        return self.__getattr__("__or__")(other)

    def __ror__(self, other: Any) -> Any:
        return self.__getattr__("__ror__")(other)

    def __ior__(self, other: Any) -> Any:
        return self.__getattr__("__ior__")(other)

    def __reversed__(self) -> Any:
        return self.__getattr__("__reversed__")()


class WatchedOutput(Watched):
    """Stands in for a mapping whose keys hold lines. They move with the statement, so none may be looked up."""

    def _note(self, key: Any) -> None:
        self._watch.spoiled |= key is not ANY_KEY
        super()._note(key)

    def _added(self, key: Any, value: Any) -> None:
        self._own.add(True)  # not the key, which is slow to hash
        self._watch.added.append((self._part, key, value))


class WatchedAbsence(Watched):
    """Stands in for a mapping of things that cannot be stored, such as variables. Only a miss can be repeated."""

    def _note(self, key: Any) -> None:
        self._watch.spoiled |= key is not ANY_KEY and key in self._held
        super()._note(key)

    def __getitem__(self, key: Any) -> Any:
        value = super().__getitem__(key)
        self._watch.spoiled = True  # also if it is a default, which the mapping may have added
        return value

    def _added(self, key: Any, value: Any) -> None:
        self._watch.spoiled = True


class TableStates:
    """Reads and sets the state of a script's permanent tables."""

    def __init__(self, tables: Tables) -> None:
        self.tables, self.held = tables, tables.permanent
        self._latest: dict[Name, TableState] = {}

    def of(self, name: Name) -> TableState | None:
        """Return a table's state, or None if the script has not met it. Equal states are stored as one object."""
        if (table := self.held.get(name)) is None:
            return None
        state = self._state(table)
        if state != self._latest.get(name):
            self._latest[name] = state
        return self._latest[name]

    def _state(self, table: Table) -> TableState:
        structs = [
            (key, tuple(item.column for item in node.members.items if isinstance(item, Field)))
            for key, node in table.leaves.items()
            if node.members is not None
        ]
        return TableState(
            *(table.parts, table.shape, table.type, tuple(table.columns), tuple(table.columns.values())),
            *(tuple(table.leaves), tuple(structs), table.global_temporary, table.warning),
            table.name in self.tables._bases,
        )

    def can_set(self, name: Name, state: TableState) -> bool:
        """Return whether `set` gives this state. A struct's node keeps the fields that it was first made with."""
        if not state.structs and not any("<" in column.type for column in state.columns):
            return True
        self.set(trial := Table(name, state.parts), state)
        return self._state(trial) == state

    def set(self, table: Table, state: TableState) -> None:
        table.parts, table.shape, table.type = state.parts, state.shape, state.type
        table.global_temporary, table.warning = state.global_temporary, state.warning
        table.columns = dict(zip(state.keys, state.columns, strict=True))
        for key in state.leaves[len(table.leaves) :]:
            table.column(table.columns[key])
        self._latest[table.name] = state


class WatchedTables(Watched):
    """Stands in for the permanent tables. Each that the statement reaches is compared before and after."""

    def __init__(self, states: TableStates, watch: Watch) -> None:
        super().__init__(TABLES, states.held, watch)
        self._states, self._count = states, len(states.held)
        self._spellings: dict[Name, dict[str, None]] = {}  # set aside, so that the statement's own can be told

    def _note(self, key: Any) -> None:
        if key is ANY_KEY:
            self._watch.spoiled = True
        elif (TABLES, key) not in self._watch.consulted:
            self._watch.consulted[TABLES, key] = self._states.of(key)
            if table := self._held.get(key):
                self._spellings[key], table.written = table.written, {}
                self._watch.spoiled |= _is_unusual(key, table)

    def __setitem__(self, key: Name, table: Table) -> None:
        self._note(key)
        self._watch.spoiled |= self._held.get(key, table) is not table
        self._held[key] = table

    def finish(self) -> list[tuple[Name, TableState, tuple[str, ...]]]:
        """Return the tables as the statement leaves them, the new ones last and in their order."""
        new = list(islice(reversed(self._held), max(len(self._held) - self._count, 0)))[::-1]
        left = []
        for name in (name for name in (*self._spellings, *new) if name in self._held):
            table, state = self._held[name], self._states.of(name)
            assert state is not None
            left.append((name, state, tuple(table.written)))
            table.written = self._spellings.get(name, {}) | table.written
            is_changed = state is not self._watch.consulted.get((TABLES, name))
            self._watch.spoiled |= _is_unusual(name, table) or (is_changed and not self._states.can_set(name, state))
        return left


def _is_unusual(name: Name, table: Table) -> bool:
    return table.name != name or any(getattr(table, field) for field in _TEMPORARY_ONLY)
