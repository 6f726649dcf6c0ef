"""Converts a definition to the plain form that records and the index store, and back.

The stored form has only columns. Each typed fact is stored as one, with JSON in its key or its type. IRIs and
fingerprints are made from these exact bytes, so not even the spacing of the JSON may change.
"""

import json
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from provgraph.model import evidence, migrations, routines, schemas
from provgraph.model.evidence import Candidates, Holds, Star, StarSource, Wildcard
from provgraph.model.lineage import Definition, Fact, ProcessEdge
from provgraph.model.migrations import Declaration, Event, Journal, Label, SeriesPosition
from provgraph.model.names import Column, Name
from provgraph.model.routines import Effect, LentTable, PackageCursor, RoutineOutput, Signature, Slot, TriggerBinding
from provgraph.model.schemas import BaseColumn, KeyColumn

StoredDefinition = tuple[Name, str, tuple[Column, ...], bool]  # the dataset, the action, the columns, and `complete`
_Decoder = Callable[[Column, str], Fact]  # also takes the definition's namespace

_compact = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def stored_definition(definition: Definition) -> StoredDefinition:
    """Return a definition as tuples of plain values, which can be written as JSON."""
    columns = definition.columns or tuple(map(stored_fact, definition.facts))
    return definition.dataset, definition.action, columns, definition.complete


def definition_from(stored: Sequence[Any]) -> Definition:
    """Return the definition that `stored_definition` converted, also after a round trip through JSON.

    Facts that an earlier version stored in another form also keep their columns, so that they are written as before.
    """
    (namespace, dataset, *_), action, columns, complete = stored
    name, columns = Name(namespace, tuple(dataset)), tuple(Column(*column) for column in columns)
    topic = action if name.is_table else name.routine_suffix or name.fact_kind
    if (decode := _DECODERS.get(topic)) is None:
        return Definition(name, action, columns, complete)
    try:
        facts = tuple(decode(column, namespace) for column in columns)
    except json.JSONDecodeError:  # an earlier version wrote template variables into the JSON without escaping them
        facts = ()
    is_current = topic in (evidence.STATED, migrations.JOURNAL) or tuple(map(stored_fact, facts)) == columns
    return Definition(name, action, () if is_current else columns, complete, facts)


def stored_fact(fact: Fact) -> Column:
    """Return the column that stores a fact. Its tables are stored without the namespace, which is the definition's."""
    if isinstance(fact, evidence.ColumnFact):
        return _stored_evidence(fact)
    if isinstance(fact, BaseColumn):
        return _stored_base(fact)
    match fact:
        case Signature(overload, label, kind, slots, outputs, effects):
            return Column(overload, label, _compact([kind, slots, outputs, effects]))
        case TriggerBinding(table, parts, aliases, when):
            return Column(json.dumps([table, parts, dict(aliases), when]), ".".join(parts))
        case PackageCursor() | LentTable():
            return Column(json.dumps(fact), fact.name)
        case KeyColumn(table, constraint, column):
            return Column(json.dumps([table, constraint, column.key]), column.name)
        case Declaration(dataset):
            return Column(json.dumps(dataset), "")
        case Journal(position, events, labels):
            return Column(position.order, position.series, _compact([events, labels]))
    raise TypeError(f"A {type(fact).__name__} has no stored form.")


@lru_cache(maxsize=2**15)  # a dump has one for each column of each view
def _stored_base(fact: BaseColumn) -> Column:
    return Column(fact.key, fact.column.name, json.dumps([fact.table, fact.parts, fact.column.key]))


@lru_cache(maxsize=2**15, typed=True)  # a load has thousands, and converts each for sorting and for several digests
def _stored_evidence(fact: evidence.ColumnFact) -> Column:
    match fact:
        case Holds(column, table, reason):
            return Column(_compact(["holds", column.key, table.dataset, reason]), column.name)
        case Candidates(column, tables, nested, unqualified):
            keys = [table.dataset for table in tables]
            parts = ["candidates", column.key, keys, nested, unqualified and unqualified.dataset]
            return Column(_compact(parts), column.name)
        case Star(table, sources, creates):
            runs = [
                (source.table and source.table.dataset, [other.dataset for other in source.namesakes], source.hidden)
                for source in sources
            ]
            return Column(_compact(["star", table.dataset, runs, creates]), "")
    return Column(_compact(["wildcard", fact.table.dataset]), "")


def _evidence(stored: Column, namespace: str) -> Fact:
    def table(key: list[str]) -> Name:
        return Name(namespace, tuple(key))

    kind, *parts = json.loads(stored.key)
    if kind == "holds":
        key, holder, reason = parts
        return Holds(Column(key, stored.name), table(holder), reason)
    if kind == "candidates":
        key, holders, nested, unqualified = parts
        return Candidates(
            Column(key, stored.name), tuple(map(table, holders)), nested, unqualified and table(unqualified)
        )
    if kind == "star":
        target, runs, creates = parts
        sources = (
            StarSource(source and table(source), tuple(map(table, namesakes)), tuple(hidden))
            for source, namesakes, hidden in runs
        )
        return Star(table(target), tuple(sources), creates)
    return Wildcard(table(parts[0]))


def _signature(stored: Column, namespace: str) -> Fact:
    kind, slots, outputs, effects = json.loads(stored.type)
    return Signature(
        stored.key,
        stored.name,
        kind,
        tuple(Slot(*slot) for slot in slots),
        tuple(
            RoutineOutput(tuple(key), tuple(parts), _columns(columns), *rest) for key, parts, columns, *rest in outputs
        ),
        tuple(Effect(*effect) for effect in effects),
    )


def _trigger(stored: Column, namespace: str) -> Fact:
    table, parts, aliases, when = json.loads(stored.key)
    return TriggerBinding(tuple(table), tuple(parts), tuple(aliases.items()), when)


def _cursor(stored: Column, namespace: str) -> Fact:
    name, parameters, query = json.loads(stored.key)
    return PackageCursor(name, tuple(parameters), query)


def _lent_table(stored: Column, namespace: str) -> Fact:
    name, columns = json.loads(stored.key)
    return LentTable(name, _columns(columns))


def _base_column(stored: Column, namespace: str) -> Fact:
    table, parts, key = json.loads(stored.type)
    return BaseColumn(stored.key, tuple(table), tuple(parts), Column(key, stored.name))


def _key_column(stored: Column, namespace: str) -> Fact:
    table, constraint, key = json.loads(stored.key)
    return KeyColumn(tuple(table), constraint, Column(key, stored.name))


def _declaration(stored: Column, namespace: str) -> Fact:
    return Declaration(tuple(json.loads(stored.key)))


def _journal(stored: Column, namespace: str) -> Fact:
    events, labels = json.loads(stored.type)
    return Journal(
        SeriesPosition(stored.name, stored.key),
        tuple(
            Event(action, line, tuple(map(_name, names)), detail, tuple(map(_name, uses)), tuple(map(_edge, edges)))
            for action, line, names, detail, uses, edges in events
        ),
        tuple((_name(name), Label(tuple(parts), column)) for name, (parts, column) in labels),
    )


def _columns(stored: list[list[str]]) -> tuple[Column, ...]:
    return tuple(Column(*column) for column in stored)


def _name(stored: list[Any]) -> Name:
    return Name(stored[0], tuple(stored[1]), stored[2])


def _edge(stored: list[Any]) -> ProcessEdge:
    source, target, kind, _, *details = stored
    return ProcessEdge(_name(source), _name(target), kind, (), *details)


# By the action of a table's definition, the topic of a routine's, or the kind of a pooled fact.
_DECODERS: dict[str | None, _Decoder] = {
    "base": _base_column,
    routines.SIGNATURE: _signature,
    routines.TRIGGERS: _trigger,
    routines.CURSORS: _cursor,
    routines.LENT_TABLES: _lent_table,
    evidence.STATED: _evidence,
    schemas.UNIQUE_KEYS: _key_column,
    migrations.SCHEMA_FILE: _declaration,
    migrations.JOURNAL: _journal,
}
