"""Marks the routines, packages and triggers that a migration defines and drops."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice

from sqlglot import exp

from provgraph.model import migrations
from provgraph.model.errors import InputError
from provgraph.model.lineage import Definition
from provgraph.model.names import Name
from provgraph.model.routines import SIGNATURE
from provgraph.model.schemas import UNKNOWN
from provgraph.readers.sql import lexer
from provgraph.readers.sql.dialects import Rules
from provgraph.readers.sql.lexer import Piece
from provgraph.readers.sql.routines import types
from provgraph.readers.sql.routines.activation import Activation
from provgraph.readers.sql.routines.blocks import Package, Path, Routine, walk
from provgraph.readers.sql.routines.syntax.tokens import Tokens
from provgraph.readers.sql.statements import marks
from provgraph.readers.sql.statements.updatable_views import note_trigger

_TRIGGER, _SPECIFICATION, _BODY = "trigger", "specification", "body"
_COMMENT = re.compile(rf"{lexer.LINE_COMMENT}|{lexer.CLOSED_BLOCK_COMMENT}", re.DOTALL)
_RESHAPES = re.compile(
    r"\balter\s+(?:table|view)\b[^;]{0,2000}?\b(?:(?:drop|rename)\s+(?!constraint|index|key|primary|foreign|default|not\b)"
    r"|(?:type|modify|change|alter\s+column(?!\s+\S+\s+(?:set|drop)\s))\s)|\brename\s+table\b|\bsp_rename\b",
    re.IGNORECASE,
)
_TABLE = re.compile(
    r"\b(create|drop)\s+(?:\w+\s+){0,3}?(?:table|view)\s+(?:if\s+(?:not\s+)?exists\s+)?([^\s(;]+)", re.IGNORECASE
)
_KINDS = ("table function", "function", "procedure", "proc", "routine", "macro table", "macro", "event", "task")
_CREATE = re.compile(r"create\s+(?:\w+\s+){0,4}?(?P<kind>table|view)\s+(?:if\s+not\s+exists\s+)?(?=\S)", re.IGNORECASE)
_SAME_TYPES = {
    **dict.fromkeys(("integer", "int4"), "int"),
    **dict.fromkeys(("float", "float8", "double precision"), "double"),
    **dict.fromkeys(("character varying", "string"), "varchar"),
    **dict.fromkeys(("decimal", "number"), "numeric"),
    "int2": "smallint",
    "int8": "bigint",
    "float4": "real",
    "bool": "boolean",
    "character": "char",
    "timestamp with time zone": "timestamptz",
    "timestamp without time zone": "timestamp",
    "time with time zone": "timetz",
    "time without time zone": "time",
}


@contextmanager
def defining(run: Activation, step: Routine | Package) -> Iterator[None]:
    """Mark a routine's definition while it is read. Its body runs later, so it sees the last migration's tables."""
    if not run.tables.migrates:
        yield
        return
    if isinstance(step, Package):
        names, variant = [name_of(run, step.path)], _SPECIFICATION if step.specification else _BODY
    elif step.trigger is not None:
        note_trigger(table := types.table_of(run, step.trigger.table), run.tables)
        names, variant = [name_of(run, step.path, _TRIGGER), table.name], ""
    else:
        given = (parameter.type.text for parameter in step.parameters if parameter.type and parameter.mode != "out")
        names, variant = [name_of(run, step.path)], _overload(given, run)
    ledger, line = run.script.ledger, step.piece.line
    path, problems = step.path, len(ledger.problems)
    if not names[1:] and isinstance(step, Routine) and run.rules.renames_routines:
        step.path = _last_path(run, step, names[0])
    last_names = [name_of(run, step.path)] if step.path is not path else []
    label = run.script.library.label(run.script.library.placed(step.path))
    signature = overload_key(step, run.rules) if isinstance(step, Routine) else ""
    detail = json.dumps([variant, signature, label, _reshapes(step)])
    ledger.mark(marks.mark(migrations.ROUTINE, line, names, detail, last_names))
    try:
        with run.tables.at_the_end():
            yield
    finally:
        step.path = path
        last = max(inner.piece.line for inner in walk([step], routines=True))
        messages = [problem.message for problem in islice(ledger.problems, problems, None)]
        ledger.mark(marks.with_messages(marks.mark(marks.END, last, names), messages))


def _last_path(run: Activation, routine: Routine, name: Name) -> Path:
    """Return the name that later migrations give a routine. It is defined under that name from the start."""
    question, keys = marks.question(migrations.LAST_NAME, name, routine.piece, run.tables)
    run.script.ledger.mark(question)
    if not keys:
        return routine.path
    built_in = run.rules.built_in_schema
    schema = [built_in] if built_in and len(keys) == 1 and run.tables.search_path[0] else []  # not the one in use
    return tuple(exp.Identifier(this=key, quoted=True) for key in (*schema, *keys))


def _reshapes(step: Routine | Package) -> bool:
    """Return whether a body seems to drop, rename or retype something that it does not create itself."""
    text = _COMMENT.sub(" ", ";".join(inner.piece.text for inner in walk(step.body, routines=True)))
    named = {(verb.lower(), name.lower()) for verb, name in _TABLE.findall(text) if not name.startswith("#")}
    return bool(_RESHAPES.search(text)) or any(("create", name) not in named for _, name in named)


def overload_key(routine: Routine, rules: Rules) -> str:
    """Return the key of the routine's signature among those of its name."""
    typed = routine.parameters if rules.overloads else ()
    overload = ",".join(
        f"{parameter.mode} {parameter.type.text.lower() if parameter.type else ''}" for parameter in typed
    )
    return f"({' '.join(overload.split())})"


def name_of(run: Activation, path: Path, topic: str = SIGNATURE) -> Name:
    return run.script.library.name(run.script.library.placed(path), topic)


def _overload(given: Iterable[str], run: Activation) -> str:
    """Return the types of a routine's arguments, in a normalised spelling."""
    if not run.rules.drops_overloads_by_type:
        return ""
    plain = (
        " ".join(re.sub(r'\(.*?\)|"|\b(?:public|pg_catalog)\.|\s+(?=\[)', "", declared.lower()).split())
        for declared in given
    )
    return ",".join(
        _SAME_TYPES.get(kind, kind) + mark for kind, mark, _ in (declared.partition("[") for declared in plain)
    )


def note_drop(run: Activation, piece: Piece) -> None:
    """Mark the routines, triggers and schemas that a DROP removes."""
    tokens = Tokens.of(piece, run.rules)
    if not tokens.accept("drop"):
        return
    kind = tokens.accept(*_KINDS, "trigger", "rule", "package body", "package", "schema", "database")
    tokens.accept("if exists")
    with suppress(InputError):  # the database would refuse it, so it drops nothing
        while kind:
            for action, names, detail in _removals(run, kind, tokens.path(), tokens, piece):
                run.script.ledger.mark(marks.mark(action, piece.line, names, detail))
            kind = kind if tokens.accept(",") else ""


def _removals(
    run: Activation, kind: str, path: Path, tokens: Tokens, piece: Piece
) -> Iterator[tuple[str, Sequence[Name], str]]:
    """Yield the action, the names and the detail of each event for one dropped object."""
    rules = run.rules
    if kind in ("schema", "database"):
        # Where a schema that holds something needs CASCADE, one without it is empty.
        if kind == "database" or rules.drop_schema_cascades or "cascade" in piece.text.lower():
            name, undone = schema_name(run, path), False
            if rules.undrop:
                question, undone = marks.question(migrations.UNDONE, name, piece, run.tables)
                run.script.ledger.mark(question)
            if not undone:
                yield migrations.DROP_SCHEMA, [name], ""
    elif kind in ("trigger", "rule"):
        table = (
            [types.table_of(run, tokens.path()).name] if rules.triggers_belong_to_tables and tokens.accept("on") else []
        )
        if table and kind == "trigger":
            yield migrations.UNBIND, table, path[-1].name.lower()
        else:
            yield migrations.DROP_ROUTINE, [name_of(run, path, _TRIGGER), *table], json.dumps([None, ""])
    else:
        variant = _BODY if kind == "package body" else arguments_in(tokens, run)
        yield migrations.DROP_ROUTINE, [name_of(run, path)], json.dumps([variant, marks.cascade(piece, rules)])


def schema_name(run: Activation, path: Path) -> Name:
    """Return the name that events use for a schema. Its last part is empty."""
    keys = tuple(run.rules.part(part).key for part in path)
    return Name(run.tables.namespace, (*(() if keys == (run.rules.built_in_schema,) else keys), ""))


def arguments_in(tokens: Tokens, run: Activation) -> str | None:
    """Return the overload that a list of arguments picks, if one follows."""
    if tokens.word != "(":
        return None
    arguments = (re.sub(r"(?i)\A(?:in ?out|in|variadic)\s+", "", argument.text) for argument in tokens.listed())
    return _overload((argument for argument in arguments if not re.match(r"(?i)out\s", argument)), run)


def note_failed_create(run: Activation, piece: Piece) -> None:
    """Define a table or view whose CREATE cannot be traced. It exists anyway, and its old definition is void."""
    if not (head := _CREATE.match(piece.text)):
        return
    with suppress(InputError):
        name = types.name_at(run, piece, head.end())
        if run.tables.find_temporary(name) is None:
            table = run.tables.place(name, temporary=False, dropped_later=False)
            if table.contents is None and not ("exists" in head[0].lower() and run.tables.shape(table).migrated):
                table.type = head["kind"].lower()
                run.tables.define(table, Definition(table.name, "create", UNKNOWN.columns, False))
                action = migrations.VIEW if table.type == "view" else migrations.TABLE
                run.script.ledger.mark(marks.mark(action, piece.line, [table.name]))
