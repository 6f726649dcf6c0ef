"""Normalises the types of columns and parameters, for the few places where a type decides what a name means."""

from functools import lru_cache
from typing import NamedTuple

from sqlglot import exp
from sqlglot.errors import SqlglotError

from provgraph.readers.sql.dialects import GENERIC
from provgraph.readers.sql.query.scopes import Scope

NUMBER, TEXT = "number", "text"
_SERIALS = {"SMALLSERIAL": "SMALLINT", "SERIAL": "INT", "BIGSERIAL": "BIGINT"}
_GROUPS = {
    **{kind.name: NUMBER for kind in exp.DataType.NUMERIC_TYPES},
    **{kind.name: TEXT for kind in exp.DataType.TEXT_TYPES},
    **{kind.name: "time" for kind in exp.DataType.TEMPORAL_TYPES},
    **dict.fromkeys(("BINARY", "VARBINARY", "BLOB"), "bytes"),
    **{name: name for name in ("BOOLEAN", "UUID", "JSON", "JSONB", "ARRAY")},
    "BPCHAR": TEXT,
}


class Type(NamedTuple):
    name: str  # empty for a constant that several types can hold
    group: str  # the types of one group are converted into each other without a cast


def of_syntax(syntax: exp.DataType) -> Type | None:
    """Return a parsed type, or None if it may stand for others, as a domain or `anyelement` does."""
    name = getattr(syntax.this, "name", "")
    name = _SERIALS.get(name, name)
    return Type(name, _GROUPS[name]) if name in _GROUPS else None


@lru_cache(maxsize=256)
def of_text(text: str, dialect: str) -> Type | None:
    """Return the type that a declaration names, or None if it is not a known type."""
    if not text or "%" in text:  # `t.c%TYPE`
        return None
    try:
        return of_syntax(exp.DataType.build(text, dialect="" if dialect == GENERIC else dialect))
    except (SqlglotError, ValueError):
        return None


def of_column(syntax: exp.Column, scope: "Scope") -> Type | None:
    """Return the type that the DDL of a permanent table declares for the column which a name means."""
    rules, tables = scope.context.rules, scope.context.tables
    key = rules.column(syntax.this).key
    for outer in scope.outwards():
        named = scope.range_named(syntax.parts[:-1]) if syntax.table else None
        ranges = [source for source in outer.ranges if source is named or not syntax.table]
        if holders := [source for source in ranges if source.relation.named(key)]:
            source = holders[0].relation.named(key)[0].node.source
            table = holders[0].table
            if len(holders) > 1 or table is None or source is None:
                return None
            declared = (column.type for column in tables.shape(table).columns if column.key == source.column)
            return of_text(next(declared, ""), rules.name)
        if any(source.relation.gaps for source in ranges):
            break
    return None
