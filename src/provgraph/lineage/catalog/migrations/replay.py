"""Replays the events of one series of migrations, in order, on a model of a database's objects."""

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
    """The objects of one series, as its migrations have left them so far."""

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
        """Replay one migration."""
        self._labels, swept = dict(journal.labels), len(self.swept)
        for key, event in keyed(journal.events):
            statement = Statement(job, key, event, len(self.statements))
            self.statements.append(statement)
            _ACTIONS[event.action](self, statement)
        self.swept[swept:] = [(name, why) for name, why in self.swept[swept:] if self.tables[name].removal]

    def find(self, name: Name) -> Object:
        """Return the object that a name means now. One that no migration has created is assumed to predate them."""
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
        for name in (*names, *(edge.source for edge in statement.event.edges)):
            source = statement.sources[name] = self.find(name)
            if source.gone:
                self.too_late[statement][name.whole() if source.whole.gone else name] = source.gone

    def _write(self, statement: Statement, names: Iterable[Name]) -> None:
        for name in (*names, *(edge.target for edge in statement.event.edges)):
            statement.targets[name] = self.find(name)
        for edge in statement.event.edges:
            source, target = statement.sources[edge.source], statement.targets[edge.target]
            target.inflows.append(Flow(statement, edge))
            if edge.kind == DATA:
                source.feeds.append(target)
                source.whole.feeds.append(target.whole)

    def _move(self, statement: Statement) -> None:
        event = statement.event
        statement.routine = self._routine if event.detail or event.action == migrations.TRIGGERED else None
        if event.action == migrations.TRIGGERED:
            return
        self._read(statement, event.uses)
        self._write(statement, event.names)
        for name, target in statement.targets.items():
            if target.gone:
                self.too_late[statement][name.whole() if target.whole.gone else name] = target.gone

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
            for source in {object_ for used in statement.sources.values() for object_ in (used, used.whole)}:
                source.views.append(statement)
        self._write(statement, [name, *statement.event.uses])

    def _add_columns(self, table: Object, names: Iterable[Name]) -> None:
        for name in names:
            if (key := name.column or "") not in table.columns or table.columns[key].removal:
                table.columns[key] = self._new(name, table)

    def _add(self, statement: Statement) -> None:
        self._add_columns(self.find(statement.event.names[0].whole()), statement.event.names)

    def _drop(self, statement: Statement) -> None:
        dropped = [object_ for object_ in map(self.find, statement.event.names) if not object_.gone]
        self._remove(dropped, statement, _removal(statement, "drops it"), statement.event.detail == migrations.CASCADE)

    def _remove(self, dropped: list[Object], statement: Statement, removal: Removal, cascades: bool) -> None:
        pending = [(object_, removal) for object_ in dropped]
        while pending:
            object_, why = pending.pop()
            object_.removal = object_.removal or why
            if object_.definition and object_.definition.ended is None:
                object_.definition.ended = statement.time
            for view in (view for view in object_.views if view.ended is None) if cascades else ():
                view.ended, dependent = statement.time, view.targets[view.event.names[0]]
                pending.append((dependent, _removal(statement, f"drops it along with {_text(dropped[0])}")))
                self.swept.append((dependent.name, pending[-1][1]))

    def _drop_schema(self, statement: Statement) -> None:
        schema = statement.event.names[0]
        removal, tables = _removal(statement, "drops its schema"), self._tables_in(schema)
        self.swept += ((table.name, removal) for table in tables)
        self._remove(tables, statement, removal, cascades=True)
        for name in self._routines_in(schema):
            self._end_routines(name, self.routines[name], statement)

    def _tables_in(self, schema: Name) -> list[Object]:
        return [
            table
            for name, table in self.tables.items()
            if name.is_table and _holds(schema, name.dataset) and not table.gone
        ]

    def _routines_in(self, schema: Name) -> list[Name]:
        return [name for name, defined in self.routines.items() if defined and _holds(schema, name.routine)]

    def _rename_schema(self, statement: Statement) -> None:
        old, new = statement.event.names
        for name in self._routines_in(old):
            keys = (*new.dataset[:-1], name.dataset[-1])
            self._move_routines(
                name, routine_name(name.namespace, keys, name.routine_suffix or ""), self.routines[name], statement
            )

    def _rename(self, statement: Statement) -> None:
        old, new = statement.event.names
        renamed, label = self.find(old), self._new(new).label
        if renamed.gone or old == new:  # as under IF EXISTS
            return
        left = Object([old], renamed.label, renamed.table)
        left.removal = _removal(statement, f"renames it to {label.column or '.'.join(label.parts)}")
        if renamed.table:
            renamed.table.columns |= {old.column or "": left, new.column or "": renamed}
        else:
            if (replaced := self.tables.get(new)) and not replaced.gone:
                self._remove([replaced], statement, _removal(statement, "replaces it"), cascades=False)
            self.tables |= {old: left, new: renamed}
        renamed.names.append(new)
        renamed.label = label

    def _swap(self, statement: Statement) -> None:
        first, second = map(self.find, statement.event.names)
        first.label, second.label = second.label, first.label
        for table, name in ((first, second.name), (second, first.name)):
            table.names.append(name)
            self.tables[name] = table

    def _define_routine(self, statement: Statement) -> None:
        name, *tables = statement.event.names
        statement.sources = {table: self.find(table) for table in tables}
        variant = _variant(statement)
        same = [defined for defined in self.routines[name] if _variant(defined) == variant]
        self._end_routines(name, same, statement)
        self.routines[name].append(statement)
        self.dropped_routines.pop(name, None)
        self.renamed_routines.pop(name, None)
        if question := self._asking.pop((migrations.LAST_NAME, name), None):
            self._last_names[statement] = question
        _, _, label, reshapes, *callees = json.loads(statement.event.detail)
        self._bodies[label.lower()][variant] = reshapes, [callee for group in callees for callee in group]
        self._routine = statement

    def _overloads(self, name: Name, variant: str | None) -> list[Statement]:
        defined = self.routines[name]
        same = [definition for definition in defined if variant is None or _variant(definition) == variant]
        return same or [definition for definition in defined if _fits(_variant(definition), variant or "")]

    def _rename_routine(self, statement: Statement) -> None:
        old, new = statement.event.names
        self._move_routines(old, new, self._overloads(old, json.loads(statement.event.detail)), statement)

    def _move_routines(self, old: Name, new: Name, moving: list[Statement], statement: Statement) -> None:
        if not moving or old == new:
            return
        self.routines[old] = [definition for definition in self.routines[old] if definition not in moving]
        self.routines[new] += moving
        self.dropped_routines.pop(new, None)
        self.renamed_routines.pop(new, None)
        if not self.routines[old]:
            self.dropped_routines[old] = _removal(statement, f"renames it to {'.'.join(new.routine)}")
            self.renamed_routines[old] = new
        for question in filter(None, map(self._last_names.get, moving)):
            self._answer(question, new.routine)
        self.bindings = [
            binding._replace(function=routine_name(new.namespace, new.routine, binding.function.routine_suffix or ""))
            if binding.function.routine == old.routine
            else binding
            for binding in self.bindings
        ]

    def _drop_routine(self, statement: Statement) -> None:
        name = statement.event.names[0]
        variant, cascade = json.loads(statement.event.detail)
        self._end_routines(name, self._overloads(name, variant), statement)
        if cascade:
            self.bindings = [binding for binding in self.bindings if binding.function.routine != name.routine]

    def _end_routines(self, name: Name, ending: list[Statement], statement: Statement) -> None:
        for definition in ending:
            definition.ended = statement.time
        self.routines[name] = [definition for definition in self.routines[name] if definition.ended is None]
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
        self.bindings = [binding for binding in self.bindings if (binding.trigger, binding.table) != (trigger, table)]

    def _inherit(self, statement: Statement) -> None:
        child, parent = map(self.find, statement.event.names)
        parent.children[child] = [self.find(child.name.child(key)) for key in json.loads(statement.event.detail)]

    def _disinherit(self, statement: Statement) -> None:
        child, parent = map(self.find, statement.event.names)
        parent.children.pop(child, None)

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
        if kind == migrations.CHILDREN and (children := list(_children(self.find(name)))):
            self._answer(statement, children)
        elif kind == migrations.MEMBERS and ((tables := self._tables_in(name)) or self._routines_in(name)):
            self._answer(statement, list(map(_spelled, tables)))
        elif kind == migrations.DEFINED and self.routines[name]:
            self._answer(statement, True)

    def _answer(self, question: Statement, answer: object) -> None:
        self.answers[question.job][json.loads(question.event.detail)[1]] = answer

    def _reshapes(self, label: str) -> bool:
        """Return whether a routine, or one that it calls, alters or drops a table."""
        reached = [label.lower()]
        for caller in reached:
            for reshapes, callees in self._bodies[caller].values():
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
    """Return whether a schema contains the object with these keys."""
    prefix = schema.dataset[:-1]
    return keys[: len(prefix)] == prefix and len(keys) > len(prefix) if prefix else len(keys) == 1


def _spelled(table: Object) -> tuple[tuple[str, ...], tuple[str, ...]]:
    return table.name.dataset, table.label.parts


def _children(table: Object) -> Iterator[tuple[object, object, list[str | None]]]:
    """Yield each table that inherits from one, with its parent and the columns that it or its ancestors declare."""
    reached: list[tuple[Object, list[str | None]]] = [(table, [])]
    seen = {table}
    for parent, above in reached:
        for child, declared in parent.children.items():
            if not child.gone and child not in seen:
                seen.add(child)
                reached.append((child, keys := [*above, *(column.name.column for column in declared)]))
                yield _spelled(child), _spelled(parent), keys


def _reads(statement: Statement, table: Object) -> bool:
    return any(source.whole is table for source in statement.sources.values())


def _text(object_: Object) -> str:
    return ".".join(filter(None, (*object_.shown.parts, object_.label.column)))


def _variant(definition: Statement) -> str:
    return str(json.loads(definition.event.detail)[0])


def _fits(defined: str, dropped: str) -> bool:
    """Return whether the arguments of a DROP, which may have names before their types, are those of a routine."""
    kinds, given = defined.split(","), dropped.split(",")
    return len(kinds) == len(given) and all(
        " " in argument or argument == kind for kind, argument in zip(kinds, given, strict=True)
    )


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
