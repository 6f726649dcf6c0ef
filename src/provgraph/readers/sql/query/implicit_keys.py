"""Finds the columns that choose rows without being named: an upsert's unique keys, and a temporal table's period."""

import re
from collections.abc import Iterator
from contextlib import suppress

from sqlglot import exp

from provgraph.model.errors import InputError
from provgraph.model.facts import facts_of
from provgraph.model.lineage import Definition
from provgraph.model.names import Column, fact_name
from provgraph.model.schemas import UNIQUE_KEYS, KeyColumn
from provgraph.readers.sql.lexer import Piece
from provgraph.readers.sql.parse import columns
from provgraph.readers.sql.parse.words import ANY, NAME, WORD, Words, words_of
from provgraph.readers.sql.table_state import Table
from provgraph.readers.sql.tables import Tables

_DECLARES = re.compile(r"(?:create|alter)\s.*?\b(?:primary\s+key|unique)\b", re.IGNORECASE | re.DOTALL)
_DECLARES_PERIOD = re.compile(r"(?:create|alter)\s.*?\bperiod\s+for\s+system_time\b", re.IGNORECASE | re.DOTALL)
PERIOD = "system_time"  # in place of a key's name


def note_keys(piece: Piece, tables: Tables) -> None:
    """Record the keys that a CREATE TABLE, ALTER TABLE or CREATE UNIQUE INDEX declares."""
    temporal = tables.rules.temporal_tables
    if not (temporal or tables.rules.declared_upsert_keys):
        return
    lowered = piece.text.lower()
    if not ("period" in lowered if temporal else "primary" in lowered or "unique" in lowered):
        return
    if not (_DECLARES_PERIOD if temporal else _DECLARES).match(piece.text):
        return
    with suppress(InputError):  # it is reported where the statement is traced
        words = words_of(piece, tables.rules)
        if index := words.match(rf"CREATE UNIQUE INDEX {ANY}ON (?:ONLY )?(?P<name>{NAME}){ANY}(?P<list>\(\) )"):
            name, items = index["name"], [words.of("UNIQUE", index["list"])]
        elif head := words.match(
            rf"(?:CREATE|ALTER) TABLE (?:IF (?:NOT )?EXISTS |ONLY )*(?P<name>{NAME})(?P<list>\(\) )?"
        ):
            name = head["name"]
            added = (item.match("ADD (?:COLUMN )?") for item in head.after.split())
            items = list(head["list"].inside().split()) or [match.after for match in added if match]
        else:
            return
        parts = tables.full_name(name.table())
        for constraint, column in (key for item in items for key in _keys(item, parts[-1].key)):
            spelled = Column(tables.rules.column(column).key, column.name)
            tables.keys[KeyColumn(tables.name_of(parts).dataset, constraint, spelled)] = None


def _keys(item: Words, table: str) -> Iterator[tuple[str, exp.Identifier]]:
    """Yield each column of a key, with the name that the constraint is given or that PostgreSQL gives it."""
    if item.rules.temporal_tables:
        period = item.match(r"PERIOD FOR SYSTEM_TIME (?P<list>\(\) )")
        yield from ((PERIOD, part.identifier()) for part in period["list"].inside().split()) if period else ()
        return
    if not (match := item.search(rf"(?:CONSTRAINT (?P<given>{WORD}))?(?P<kind>PRIMARY KEY |UNIQUE )")):
        return
    listed = match.after.search(r"\(\) ") if columns.is_constraint(item) else None
    names = [part.identifier() for part in listed[0].inside().split()] if listed else [item.identifier()]
    ending = "pkey" if match["kind"].match("PRIMARY") else "_".join((*(name.name for name in names), "key"))
    constraint = match["given"].identifier().name if match["given"] else f"{table}_{ending}"
    yield from ((constraint.lower(), name) for name in names)


def definitions(tables: Tables) -> list[Definition]:
    """Return the definition with which a script tells other files of the keys that it declares."""
    pool = fact_name(tables.namespace, UNIQUE_KEYS)
    return [Definition(pool, "add", (), False, tuple(tables.keys))] if tables.keys else []


def key_columns(table: Table, constraint: str, tables: Tables) -> list[Column]:
    """Return the columns of the table's key of this name, or of all its keys."""
    declared = (*tables.keys, *facts_of(tables.catalog.shape(fact_name(tables.namespace, UNIQUE_KEYS)), KeyColumn))
    columns = {
        fact.column.key: fact.column
        for fact in declared
        if fact.table == table.name.dataset and constraint.lower() in ("", fact.constraint)
    }
    relation = tables.relation(table)
    return [column for key, column in sorted(columns.items()) if relation.named(key) or relation.gaps]
