"""Runs the events of one series of migrations, in order, on objects that stand for a database's."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from provgraph.lineage.catalog.migrations.objects import Flow, Object, Removal, Statement
from provgraph.model import migrations
from provgraph.model.lineage import DATA
from provgraph.model.migrations import Journal, Label, keyed
from provgraph.model.names import Name, routine_name


class Binding(NamedTuple):
    """A PostgreSQL trigger."""

    trigger: str
    function: Name
    table: Object
    rows: dict[str, str]
    when: str


class Replay:
    def __init__(self) -> None:
        self.statements: list[Statement] = []
        self.tables: dict[Name, Object] = {}  # the last to have each name; one that is gone says why
        self.routines: defaultdict[Name, list[Statement]] = defaultdict(list)  # the definitions in force
        self.dropped_routines: dict[Name, Removal] = {}
        self.bindings: list[Binding] = []
        self.swept: list[tuple[Name, Removal]] = []  # dropped without being named
        self.too_late: defaultdict[Statement, dict[Name, Removal]] = defaultdict(dict)  # named when already gone
        self.renamed_routines: dict[Name, Name] = {}
        self.answers: defaultdict[str, dict[str, object]] = defaultdict(dict)  # by job, then by the question's key
        self._asking: dict[tuple[str, Name], Statement] = {}  # the last question of each kind about a name
        self._last_names: dict[Statement, Statement] = {}  # the question for each routine's last name
        self._bodies: defaultdict[str, dict[str, tuple[bool, list[str]]]] = defaultdict(dict)  # by label and overload
        self._labels: dict[Name, Label] = {}
        self._routine: Statement | None = None

    def run(self, job: str, journal: Journal) -> None:
        self._labels, swept = dict(journal.labels), len(self.swept)
        for key, event in keyed(journal.events):
            statement = Statement(job, key, event, len(self.statements))
            self.statements.append(statement)
            _ACTIONS[event.action](self, statement)
        self.swept[swept:] = [(name, why) for name, why in self.swept[swept:] if self.tables[name].removal]

    def find(self, name: Name) -> Object:
        """Return what a name means now. What no migration has created is taken to have been there before them."""
        table = self.tables.get(whole := name.whole())
        if table is None:
            table = self.tables[whole] = self._new(whole)
        if name.column is None:
            return table
        if name.column not in table.columns:
            table.columns[name.column] = self._new(name, table)
        return table.columns[name.column]

    def _new(self, name: Name, table: Object | None = None) -> Object:
        return Object([name], self._labels.get(name) or Label(name.dataset, name.column or ""), table)

    def _read(self, statement: Statement, names: Iterable[Name]) -> None:
        for name in (*names, *(link.source for link in statement.event.links)):
            found = statement.sources[name] = self.find(name)
            if found.gone:
                self.too_late[statement][name.whole() if found.whole.gone else name] = found.gone

    def _write(self, statement: Statement, names: Iterable[Name]) -> None:
        for name in (*names, *(link.target for link in statement.event.links)):
            statement.targets[name] = self.find(name)
        for link in statement.event.links:
            source, target = statement.sources[link.source], statement.targets[link.target]
            target.inflows.append(Flow(statement, link))
            if link.kind == DATA:
                source.feeds.append(target)
                source.whole.feeds.append(target.whole)

    def _move(self, statement: Statement) -> None:
        event = statement.event
        statement.routine = self._routine if event.detail or event.action == migrations.TRIGGERED else None
        if event.action == migrations.TRIGGERED:
            return
        self._read(statement, event.uses)
        self._write(statement, event.names)
        for name, found in statement.targets.items():
            if found.gone:
                self.too_late[statement][name.whole() if found.whole.gone else name] = found.gone

    def _create(self, statement: Statement) -> None:
        (name, *uses), words = statement.event.names, statement.event.detail.split()
        old = self.tables.get(name)
        self._asking.pop((migrations.UNDONE, name), None)
        self._read(statement, uses)
        listed = {column.column: column for column in statement.event.uses}
        is_view = statement.event.action == migrations.VIEW
        stays = old and not old.gone and (is_view or not (old.created or old.inflows or _reads(statement, old)))
        if old and old.definition and old.definition.ended is None:
            old.definition.ended = statement.time
        table = self.tables[name] = old if old and stays else self._new(name)
        table.created = True
        if old and old is not table and not old.gone:
            old.removal = _removal(statement, "replaces it")
        table.complete = migrations.COMPLETE in words
        for key, column in list(old.columns.items()) if old and table.complete else ():
            if key not in listed:
                lost = table.columns[key] = column if old is table else Object(column.names[-1:], column.label, table)
                lost.removal = column.removal or _removal(statement, f"creates {_text(table)} again without it")
        self._add_columns(table, listed.values())
        if is_view:
            table.definition = statement
            for source in {one for found in statement.sources.values() for one in (found, found.whole)}:
                source.views.append(statement)
        self._write(statement, [name, *statement.event.uses])

    def _add_columns(self, table: Object, names: Iterable[Name]) -> None:
        for name in names:
            if (key := name.column or "") not in table.columns or table.columns[key].removal:
                table.columns[key] = self._new(name, table)

    def _add(self, statement: Statement) -> None:
        self._add_columns(self.find(statement.event.names[0].whole()), statement.event.names)

    def _drop(self, statement: Statement) -> None:
        found = [one for one in map(self.find, statement.event.names) if not one.gone]
        self._remove(found, statement, _removal(statement, "drops it"), statement.event.detail == migrations.CASCADE)

    def _remove(self, found: list[Object], statement: Statement, removal: Removal, cascades: bool) -> None:
        pending = [(one, removal) for one in found]
        while pending:
            one, why = pending.pop()
            one.removal = one.removal or why
            if one.definition and one.definition.ended is None:
                one.definition.ended = statement.time
            for view in (view for view in one.views if view.ended is None) if cascades else ():
                view.ended, dependent = statement.time, view.targets[view.event.names[0]]
                pending.append((dependent, _removal(statement, f"drops it along with {_text(found[0])}")))
                self.swept.append((dependent.name, pending[-1][1]))

    def _drop_schema(self, statement: Statement) -> None:
        schema = statement.event.names[0]
        removal, found = _removal(statement, "drops its schema"), self._tables_in(schema)
        self.swept += ((one.name, removal) for one in found)
        self._remove(found, statement, removal, cascades=True)
        for name in self._routines_in(schema):
            self._end_routines(name, self.routines[name], statement)

    def _tables_in(self, schema: Name) -> list[Object]:
        return [
            one
            for name, one in self.tables.items()
            if name.dataset[0] and _holds(schema, name.dataset) and not one.gone
        ]

    def _routines_in(self, schema: Name) -> list[Name]:
        return [name for name, defined in self.routines.items() if defined and _holds(schema, name.dataset[3:])]

    def _rename_schema(self, statement: Statement) -> None:
        old, new = statement.event.names
        for name in self._routines_in(old):
            keys = (*new.dataset[:-1], name.dataset[-1])
            self._move_routines(
                name, routine_name(name.namespace, keys, name.dataset[2]), self.routines[name], statement
            )

    def _rename(self, statement: Statement) -> None:
        old, new = statement.event.names
        found, label = self.find(old), self._new(new).label
        if found.gone or old == new:  # as under IF EXISTS
            return
        left = Object([old], found.label, found.table)
        left.removal = _removal(statement, f"renames it to {label.column or '.'.join(label.parts)}")
        if found.table:
            found.table.columns |= {old.column or "": left, new.column or "": found}
        else:
            if (replaced := self.tables.get(new)) and not replaced.gone:
                self._remove([replaced], statement, _removal(statement, "replaces it"), cascades=False)
            self.tables |= {old: left, new: found}
        found.names.append(new)
        found.label = label

    def _swap(self, statement: Statement) -> None:
        first, second = map(self.find, statement.event.names)
        first.label, second.label = second.label, first.label
        for one, name in ((first, second.name), (second, first.name)):
            one.names.append(name)
            self.tables[name] = one

    def _define_routine(self, statement: Statement) -> None:
        name, *tables = statement.event.names
        statement.sources = {table: self.find(table) for table in tables}
        variant = _variant(statement)
        same = [one for one in self.routines[name] if _variant(one) == variant]
        self._end_routines(name, same, statement)
        self.routines[name].append(statement)
        self.dropped_routines.pop(name, None)
        self.renamed_routines.pop(name, None)
        if question := self._asking.pop((migrations.LAST_NAME, name), None):
            self._last_names[statement] = question
        _, _, label, reshapes, *callees = json.loads(statement.event.detail)
        self._bodies[label.lower()][variant] = reshapes, [one for some in callees for one in some]
        self._routine = statement

    def _overloads(self, name: Name, variant: str | None) -> list[Statement]:
        defined = self.routines[name]
        same = [one for one in defined if variant is None or _variant(one) == variant]
        return same or [one for one in defined if _fits(_variant(one), variant or "")]

    def _rename_routine(self, statement: Statement) -> None:
        old, new = statement.event.names
        self._move_routines(old, new, self._overloads(old, json.loads(statement.event.detail)), statement)

    def _move_routines(self, old: Name, new: Name, moving: list[Statement], statement: Statement) -> None:
        if not moving or old == new:
            return
        self.routines[old] = [one for one in self.routines[old] if one not in moving]
        self.routines[new] += moving
        self.dropped_routines.pop(new, None)
        self.renamed_routines.pop(new, None)
        if not self.routines[old]:
            self.dropped_routines[old] = _removal(statement, f"renames it to {'.'.join(new.dataset[3:])}")
            self.renamed_routines[old] = new
        for question in filter(None, map(self._last_names.get, moving)):
            self._answer(question, new.dataset[3:])
        self.bindings = [
            one._replace(function=routine_name(new.namespace, new.dataset[3:], one.function.dataset[2]))
            if one.function.dataset[3:] == old.dataset[3:]
            else one
            for one in self.bindings
        ]

    def _drop_routine(self, statement: Statement) -> None:
        name = statement.event.names[0]
        variant, cascade = json.loads(statement.event.detail)
        self._end_routines(name, self._overloads(name, variant), statement)
        if cascade:
            self.bindings = [one for one in self.bindings if one.function.dataset[3:] != name.dataset[3:]]

    def _end_routines(self, name: Name, ending: list[Statement], statement: Statement) -> None:
        for one in ending:
            one.ended = statement.time
        self.routines[name] = [one for one in self.routines[name] if one.ended is None]
        if ending and not self.routines[name]:
            self.dropped_routines[name] = _removal(statement, "drops it")

    def _bind(self, statement: Statement) -> None:
        function, table = statement.event.names
        trigger, rows, when = json.loads(statement.event.detail)
        self._without_trigger(trigger, self.find(table))
        self.bindings.append(Binding(trigger, function, self.find(table), rows, when))

    def _unbind(self, statement: Statement) -> None:
        self._without_trigger(statement.event.detail, self.find(statement.event.names[0]))

    def _without_trigger(self, trigger: str, table: Object) -> None:
        self.bindings = [one for one in self.bindings if (one.trigger, one.table) != (trigger, table)]

    def _inherit(self, statement: Statement) -> None:
        heir, parent = map(self.find, statement.event.names)
        parent.heirs[heir] = [self.find(heir.name.child(key)) for key in json.loads(statement.event.detail)]

    def _disinherit(self, statement: Statement) -> None:
        heir, parent = map(self.find, statement.event.names)
        parent.heirs.pop(heir, None)

    def _undrop(self, statement: Statement) -> None:
        if question := self._asking.pop((migrations.UNDONE, statement.event.names[0]), None):
            self._answer(question, True)

    def _ask(self, statement: Statement) -> None:
        kind, key = json.loads(statement.event.detail)
        if kind == migrations.RESHAPES:  # its key is the routine's label
            if self._reshapes(key):
                self._answer(statement, True)
            return
        (name,) = statement.event.names
        self._asking[kind, name] = statement
        if kind == migrations.HEIRS and (heirs := list(_heirs(self.find(name)))):
            self._answer(statement, heirs)
        elif kind == migrations.MEMBERS and ((tables := self._tables_in(name)) or self._routines_in(name)):
            self._answer(statement, list(map(_spelled, tables)))
        elif kind == migrations.DEFINED and self.routines[name]:
            self._answer(statement, True)

    def _answer(self, question: Statement, answer: object) -> None:
        self.answers[question.job][json.loads(question.event.detail)[1]] = answer

    def _reshapes(self, label: str) -> bool:
        reached = [label.lower()]
        for one in reached:
            for reshapes, callees in self._bodies[one].values():
                if reshapes:
                    return True
                reached += {callee.lower() for callee in callees} - {*reached}
        return False

    def _need(self, statement: Statement) -> None:
        self._read(statement, statement.event.names)

    def _keep(self, statement: Statement) -> None:
        statement.sources = {name: self.find(name) for name in statement.event.uses}


def _removal(statement: Statement, what: str) -> Removal:
    return Removal(statement.job, f"{statement.job}:{statement.event.line} {what}")


def _holds(schema: Name, keys: tuple[str, ...]) -> bool:
    own = schema.dataset[:-1]
    return keys[: len(own)] == own and len(keys) > len(own) if own else len(keys) == 1


def _spelled(table: Object) -> tuple[tuple[str, ...], tuple[str, ...]]:
    return table.name.dataset, table.label.parts


def _heirs(table: Object) -> Iterator[tuple[object, object, list[str | None]]]:
    """Yield each table that inherits from one, with its parent and the columns that it or its ancestors own."""
    reached: list[tuple[Object, list[str | None]]] = [(table, [])]
    seen = {table}
    for parent, above in reached:
        for heir, own in parent.heirs.items():
            if not heir.gone and heir not in seen:
                seen.add(heir)
                reached.append((heir, keys := [*above, *(one.name.column for one in own)]))
                yield _spelled(heir), _spelled(parent), keys


def _reads(statement: Statement, table: Object) -> bool:
    return any(one.whole is table for one in statement.sources.values())


def _text(one: Object) -> str:
    return ".".join(filter(None, (*one.shown.parts, one.label.column)))


def _variant(definition: Statement) -> str:
    return str(json.loads(definition.event.detail)[0])


def _fits(defined: str, dropped: str) -> bool:
    """Return whether the arguments of a DROP, which may have names before their types, are those of a routine."""
    kinds, given = defined.split(","), dropped.split(",")
    return len(kinds) == len(given) and all(" " in one or one == kind for kind, one in zip(kinds, given, strict=True))


_ACTIONS = {
    migrations.TABLE: Replay._create,
    migrations.VIEW: Replay._create,
    migrations.ADD: Replay._add,
    migrations.DROP: Replay._drop,
    migrations.RENAME: Replay._rename,
    migrations.SWAP: Replay._swap,
    migrations.DROP_SCHEMA: Replay._drop_schema,
    migrations.ROUTINE: Replay._define_routine,
    migrations.DROP_ROUTINE: Replay._drop_routine,
    migrations.BIND: Replay._bind,
    migrations.UNBIND: Replay._unbind,
    migrations.MOVE: Replay._move,
    migrations.TRIGGERED: Replay._move,
    migrations.NEED: Replay._need,
    migrations.KEEP: Replay._keep,
    migrations.INHERIT: Replay._inherit,
    migrations.DISINHERIT: Replay._disinherit,
    migrations.UNDROP: Replay._undrop,
    migrations.RENAME_ROUTINE: Replay._rename_routine,
    migrations.RENAME_SCHEMA: Replay._rename_schema,
    migrations.ASK: Replay._ask,
}
