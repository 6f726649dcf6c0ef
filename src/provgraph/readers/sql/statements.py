"""Sends each statement to the code for its kind."""

import re
from collections.abc import Sequence

from sqlglot import exp

from provgraph.model.errors import InputError
from provgraph.readers.sql import changes, definitions, queries, writing
from provgraph.readers.sql.flow import Relation
from provgraph.readers.sql.parsing import SqlSyntaxError, Statement
from provgraph.readers.sql.scopes import Scope
from provgraph.readers.sql.script import Context
from provgraph.readers.sql.tables import Tables, schema_parts

_SEARCH_PATH = re.compile(r"set\s+(?:local\s+|session\s+)?(?:search_path\s*(?:to\b|=)|schema\b\s*=?)(.*)", re.I | re.S)


def run(context: Context) -> str:
    """Find what the statement writes, and give the name of its operation."""
    tree = context.statement.tree
    scope = Scope(context)
    if path := _SEARCH_PATH.match(context.statement.piece.text):
        _set_search_path(path.group(1), context)
    elif isinstance(tree, exp.Use):
        _use(tree, context)
    elif isinstance(tree, exp.Create) and tree.kind in ("TABLE", "VIEW"):
        definitions.create(tree, scope)
        return f"CREATE {tree.kind}" + (" AS" if tree.expression and tree.kind == "TABLE" else "")
    elif isinstance(tree, exp.Alter) and tree.args.get("kind") in ("TABLE", "VIEW"):
        definitions.alter(tree, scope)
        return f"ALTER {tree.args['kind']}"
    elif isinstance(tree, exp.Drop):
        definitions.drop(tree, scope)
    elif isinstance(tree, exp.Insert | exp.Update | exp.Delete | exp.Merge):
        if returned := changes.change(tree, scope):
            _result(returned, context)
    elif isinstance(tree, exp.Query | exp.Values):
        return _query(tree, scope)
    elif not isinstance(tree, exp.Comment | exp.Transaction | exp.Commit | exp.Rollback):
        raise _not_traced(context)
    return tree.key.upper()


def _query(tree: exp.Expr, scope: Scope) -> str:
    context = scope.context
    into = _into(tree)
    if into is None:
        _result(queries.query(tree, scope), context)
        return "SELECT"
    table = context.tables.place(into.this, bool(into.args.get("temporary")), context.doomed)
    table.type = "table"
    scope.label = table.label if table.contents is not None else ""
    writing.create(table, queries.query(tree, scope), context, tree)
    return "SELECT INTO"


def _into(tree: exp.Expr) -> exp.Expr | None:
    while isinstance(tree, exp.SetOperation | exp.Subquery):
        tree = tree.this
    into: exp.Expr | None = tree.args.get("into")
    return into


def _result(relation: Relation, context: Context) -> None:
    table = context.tables.result(context.routine)
    # A query that reads no table, such as a call of setval(), is no dataset worth keeping.
    if context.named or context.statement.tree.find(exp.Table):
        writing.create(table, relation, context, context.statement.tree)


def _set_search_path(schemas: str, context: Context) -> None:
    names = [name.strip() for name in schemas.replace("'", "").split(",")]
    names = [name for name in names if name.strip('"').lower() not in ("", "$user", "pg_catalog", "pg_temp", "default")]
    context.tables.search_path = [schema_parts(name, context.rules) for name in names] or [[]]


def _use(tree: exp.Use, context: Context) -> None:
    """Only a change of schema changes names. Databases are told apart by namespace."""
    kind = tree.text("kind").upper()
    family = context.rules.family
    if kind == "SCHEMA" or (kind in ("", "DATABASE") and family in ("mysql", "hive", "clickhouse", "duckdb", "trino")):
        context.tables.search_path = [context.tables.parts_of(tree.this)]


def _not_traced(context: Context) -> InputError:
    tree, piece = context.statement.tree, context.statement.piece
    words = " ".join(piece.text.split()[:2]).upper()[:40]
    if isinstance(tree, exp.Condition | exp.Alias | exp.Star | exp.Tuple):
        return SqlSyntaxError(f'syntax error: no statement starts with "{piece.text.split()[0][:40]}".', 0)
    if isinstance(tree, exp.Command) and re.match(r"(CREATE|ALTER) (TABLE|VIEW|OR|TEMP|MATERIALIZED)", words):
        return SqlSyntaxError(f"syntax error: this {words} cannot be parsed (read as {context.rules.name}).", 0)
    return InputError(f"{words} is not traced.", 0)


def doomed(script: Sequence[Statement], tables: Tables) -> set[int]:
    """The positions of the statements that create a table which a later one drops or renames away."""
    found = set()
    removed: set[tuple[str, ...]] = set()

    def key(name: exp.Expr | None, beside: exp.Expr | None = None) -> tuple[str, ...]:
        name = name.this if isinstance(name, exp.Schema) else name
        parts = [tables.rules.part(part).key for part in name.parts] if isinstance(name, exp.Table) else []
        if len(parts) == 1 and beside is not None:
            return (*key(beside)[:-1], *parts)
        return tuple(parts[1:] if len(parts) == 2 and parts[0] == tables.rules.built_in_schema else parts)

    for position in reversed(range(len(script))):
        tree = script[position].tree
        created: tuple[str, ...] = ()
        rename = tree.find(exp.AlterRename) if isinstance(tree, exp.Alter) else None
        if isinstance(tree, exp.Create):
            created = key(tree.this)
        elif rename is not None:
            created = key(rename.this, beside=tree.this)
        elif isinstance(tree, exp.Query) and (into := _into(tree)):
            created = key(into.this)
        if created and created in removed:
            found.add(position)
        if rename is not None:
            removed.add(key(tree.this))
        elif isinstance(tree, exp.Drop):
            removed.update(key(name) for name in tree.args.get("tables") or ())
    return found
