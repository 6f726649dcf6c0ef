"""Resolves a declared type: whether it is a record, which fields it has, and whether it is a collection."""

import re

from sqlglot import exp

from provgraph.model.errors import InputError
from provgraph.model.names import Column
from provgraph.model.routines import TYPE
from provgraph.readers.flow.nodes import Field
from provgraph.readers.sql.lexer import Piece
from provgraph.readers.sql.routines import values
from provgraph.readers.sql.routines.activation import Activation
from provgraph.readers.sql.routines.blocks import DeclareType, Path
from provgraph.readers.sql.routines.state import SCALAR, UNKNOWN_KIND, Kind
from provgraph.readers.sql.routines.syntax.tokens import Tokens
from provgraph.readers.sql.table_state import Table

_SCALAR = re.compile(
    r"\[?(?:(?:tiny|small|medium|big|byte)?int(?:eger|\d+)?|n?(?:var)?char(?:2|acter)?|(?:tiny|medium|long|n)?text|string"
    r"|number|(?:big)?numeric|dec(?:imal)?|(?:small)?money|real|float\d*|double|bit|bool(?:ean)?|(?:small)?date(?:time\w*)?"
    r"|time(?:stamp\w*)?|interval|uuid|uniqueidentifier|sysname|xml|jsonb?|variant|bytea|bytes|(?:var)?binary(?:_\w+)?"
    r"|n?[bc]lob|raw|long|rowid|pls_integer|natural|positive|oid|name|regclass|void|enum|geography|array|anyelement)\b",
    re.IGNORECASE,
)
_CURSORS = ("refcursor", "sys_refcursor", "cursor", "resultset")
_NOT_KNOWN = Kind((), is_open=True)
_MANY, _TABLE = Column("#many", ""), Column("#table", "")  # marks among the stored fields of a type


def kind_of(run: Activation, written: Piece | None) -> Kind:
    """Return the kind of a type as it is written, following %TYPE and %ROWTYPE."""
    if written is None or not written.text:
        return SCALAR
    tokens = Tokens.of(written, run.rules)
    try:
        path = tokens.path()
        anchor = tokens.accept("% rowtype", "% type")
        if not anchor and len(path) == 1 and _SCALAR.match(written.text):
            return SCALAR
        variable, rest = run.variable(path)
        if anchor == "% type":
            return variable.kind if variable and not rest else SCALAR
        if variable is not None and variable.cursor is not None:
            items = values.items_of(run.value_of(variable).node)
            known = [item.column for item in items if isinstance(item, Field)]
            return Kind(tuple(known)) if len(known) == len(items) else UNKNOWN_KIND
        if path[-1].name.lower() in (*_CURSORS, "record"):
            return Kind((), many=path[-1].name.lower() in _CURSORS)
        if not anchor and (kind := named(run, path)):
            return kind
        if anchor or run.rules.tables_are_types:
            shape = run.tables.shape(table_of(run, path))
            return Kind(shape.columns) if shape.complete else _NOT_KNOWN
    except InputError:
        pass
    return _NOT_KNOWN if run.rules.record_types else SCALAR


def is_scalar(written: Piece) -> bool:
    return bool(_SCALAR.match(written.text))


def table_of(run: Activation, path: Path) -> Table:
    """Return the table that a dotted name means."""
    return run.tables.find(_table_name(path))


def name_at(run: Activation, piece: Piece, offset: int) -> exp.Table:
    """Return the name of the table at an offset of a statement that does not parse."""
    tokens = Tokens.of(piece, run.rules)
    tokens.seek(offset)
    return _table_name(tokens.path())


def _table_name(path: Path) -> exp.Table:
    return exp.Table(**dict(zip(("this", "db", "catalog"), (part.copy() for part in reversed(path)), strict=False)))


def named(run: Activation, path: Path) -> Kind | None:
    """Return the kind of a user's type, if a loaded file defines it."""
    library = run.script.library
    if len(path) == 1 and (local := run.machine.names.get(f"type {path[0].name.lower()}")):
        return local.kind
    shape = library.find(library.folded(path), TYPE, run.routine)
    if shape is None:
        return None
    stored = shape.columns
    fields = tuple(column for column in stored if column not in (_MANY, _TABLE))
    return Kind(fields or None, _MANY in stored, _TABLE in stored, is_open=run.rules.object_types)


def declared(run: Activation, step: DeclareType) -> Kind:
    """Return the kind that a type's declaration defines."""
    if step.element is not None:
        element = kind_of(run, step.element)
        return Kind(element.fields, many=True, is_open=element.is_open)
    fields = [(run.rules.column(field.name), field.type) for field in step.fields if field.name]
    return Kind(
        tuple(column._replace(type=text.text if step.table and text else "") for column, text in fields),
        table=step.table,
    )


def stored(kind: Kind) -> list[Column]:
    """Return the columns with which a type is defined for other files."""
    return [*(kind.fields or ()), *[_MANY] * kind.many, *[_TABLE] * kind.table]
