"""Follows a migration's statements that rename a routine or a schema, or that undo a DROP."""

import json
import re
from contextlib import suppress

from provgraph.model import migrations
from provgraph.model.errors import InputError
from provgraph.model.names import Column
from provgraph.readers.sql.lexer import Piece
from provgraph.readers.sql.query.scopes import Scope
from provgraph.readers.sql.routines import types
from provgraph.readers.sql.routines.blocks import Bad, Path, ScriptStep, Sql
from provgraph.readers.sql.routines.interpreter import Interpreter
from provgraph.readers.sql.routines.migration_marks import arguments_in, name_of, schema_name
from provgraph.readers.sql.routines.syntax.tokens import Tokens
from provgraph.readers.sql.statements import marks
from provgraph.readers.sql.statements.alter import rename_permanently

_ALTERS_ROUTINE = re.compile(r"alter\s+(?:function|procedure)\b[^;$]*\b(?:rename\s+to|set\s+schema)\b", re.IGNORECASE)


def as_statement(step: ScriptStep) -> ScriptStep:
    """Return a routine's rename as a plain statement.

    The grammar rejects it, because only a migration can follow it.
    """
    return Sql(step.piece) if isinstance(step, Bad) and _ALTERS_ROUTINE.match(step.piece.text) else step


def follow(run: Interpreter, piece: Piece) -> bool:
    """Trace such a statement, and return whether nothing more needs to be done with it."""
    if piece.text[:5].lower() not in ("alter", "undro"):
        return False
    tokens = Tokens.of(piece, run.rules)
    with suppress(InputError):  # it is reported when it is read as any other statement
        if kind := tokens.accept("undrop table", "undrop schema", "undrop database"):
            path = tokens.path()
            name = types.table_of(run, path).name if kind == "undrop table" else schema_name(run, path)
            run.script.ledger.mark(marks.mark(migrations.UNDROP, piece.line, [name]))
        elif run.rules.renames_routines and tokens.accept("alter function", "alter procedure", "alter routine"):
            return _rename_routine(run, piece, tokens)
        elif run.rules.renames_routines and tokens.accept("alter schema"):
            tokens.accept("if exists")
            path = tokens.path()
            return bool(tokens.accept("rename to")) and _rename_schema(run, piece, path, tokens.path())
    return False


def _rename_routine(run: Interpreter, piece: Piece, tokens: Tokens) -> bool:
    tokens.accept("if exists")
    old = tokens.path()
    variant = arguments_in(tokens, run)
    if tokens.accept("set schema"):
        new = (*tokens.path(), old[-1])
    elif tokens.accept("rename to"):
        new = (*(old[:-1] if run.rules.rename_keeps_routine_schema else ()), *tokens.path())
    else:
        return False
    ledger, name = run.script.ledger, name_of(run, old)
    question, is_defined = marks.question(migrations.DEFINED, name, piece, run.tables)
    ledger.mark(question)
    ledger.mark(marks.mark(migrations.RENAME_ROUTINE, piece.line, [name, name_of(run, new)], json.dumps(variant)))
    return bool(is_defined)


def _rename_schema(run: Interpreter, piece: Piece, old: Path, new: Path) -> bool:
    """Rename each table of a schema. Return False if the migrations know nothing of that schema."""
    tables, ledger = run.tables, run.script.ledger
    names = [schema_name(run, path) for path in (old, new)]
    question, members = marks.question(migrations.MEMBERS, names[0], piece, tables)
    ledger.mark(question)
    ledger.mark(marks.mark(migrations.RENAME_SCHEMA, piece.line, names))

    def move_all(scope: Scope) -> None:
        for keys, parts in members:
            renamed = tables.named([*map(run.rules.part, new), Column(keys[-1], parts[-1])])
            rename_permanently(marks.table_spelled(keys, parts, tables), renamed, scope.context)

    if members is not None:
        run.trace(piece, piece._replace(text="SELECT 1"), "ALTER SCHEMA", move_all)
    return members is not None
