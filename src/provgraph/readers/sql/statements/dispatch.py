"""Sends each statement to the code for its kind."""

from sqlglot import exp

from provgraph.model.errors import InputError
from provgraph.model.names import Column
from provgraph.readers.flow.nodes import Relation
from provgraph.readers.sql.parse.creates import REFRESH
from provgraph.readers.sql.parse.semantic import KIND as SEMANTIC_VIEW
from provgraph.readers.sql.parse.statement import SqlSyntaxError
from provgraph.readers.sql.query import select
from provgraph.readers.sql.query.context import Context
from provgraph.readers.sql.query.scopes import CHANGES, Scope, ScopeContext
from provgraph.readers.sql.statements import alter, copy, create, dml, marks, semantic_views, table_writes
from provgraph.readers.sql.statements.lookahead import into_clause
from provgraph.readers.sql.table_state import Table


def run(context: ScopeContext) -> str:
    """Trace what the statement writes, and return the name of its operation."""
    tree = context.statement.tree
    scope = Scope(context)
    if isinstance(tree, exp.Query | exp.Values | exp.Pivot):
        return _query(tree, scope)
    if isinstance(tree, CHANGES):
        if returned := dml.change(tree, scope):
            _result(returned, context)
        return "INSERT" if isinstance(tree, exp.MultitableInserts) else tree.key.upper()
    if isinstance(tree, exp.Create) and tree.kind in ("TABLE", "VIEW", "STREAM"):
        create.create(tree, scope)
        if refresh := tree.args.get(REFRESH):
            dml.change(refresh, Scope(context))
        return f"CREATE {tree.kind}" + (" AS" if tree.expression and tree.kind == "TABLE" else "")
    if isinstance(tree, exp.Create) and tree.kind == SEMANTIC_VIEW:
        semantic_views.create(tree, scope)
        return "CREATE VIEW"
    if isinstance(tree, exp.Create) and tree.kind == "SYNONYM":
        create.synonym(tree, context)
        return "CREATE SYNONYM"
    if isinstance(tree, exp.Alter) and tree.kind in ("TABLE", "VIEW"):
        alter.alter(tree, scope)
        return f"ALTER {tree.kind}"
    if isinstance(tree, exp.Block) and all(isinstance(part, exp.Alter) for part in tree.expressions):
        for part in tree.expressions:
            alter.alter(part, scope)
        return "RENAME TABLE"
    if isinstance(tree, exp.Copy) and isinstance(tree.args.get("format"), str):
        copy.transfer(tree, scope)
        return tree.text("format")
    return _without_edges(tree, scope)


def _without_edges(tree: exp.Expr, scope: Scope) -> str:
    context = scope.context
    if isinstance(tree, exp.Use) and tree.args.get("kind") in ("PATH", "DATABASE", "SCHEMA"):
        _use(tree, context)
    elif isinstance(tree, exp.Create) and tree.kind == "STAGE":
        if tree.expression:
            context.tables.define_stage(tree.name, tree.expression.name)
    elif isinstance(tree, exp.Drop):
        for name in tree.args["tables"] if tree.args.get("kind") in ("TABLE", "VIEW") else ():
            if not context.tables.drop(name) and context.tables.migrates:
                marks.dropped(context.tables.find(name), context)
    elif isinstance(tree, exp.TruncateTable):
        for name in tree.expressions:
            table_writes.empty(context.tables.find(name), context)
        return "TRUNCATE"
    elif isinstance(tree, exp.Cache):
        if tree.expression:
            table = context.tables.place(tree.this, temporary=True, dropped_later=False)
            table_writes.create(table, select.query(tree.expression, scope.beside(table.label)), context, tree)
    elif not isinstance(tree, exp.Comment | exp.Transaction | exp.Commit | exp.Rollback):
        raise _not_traced(context)
    return tree.key.upper()


def _query(tree: exp.Expr, scope: Scope) -> str:
    context = scope.context
    into = into_clause(tree)
    if into is None:
        _result(select.query(tree, scope), context)
        return "SELECT"
    if not context.rules.select_into_table or into.this is None:
        raise InputError("SELECT ... INTO a variable is not traced here.", 0)
    table = context.tables.place(into.this, bool(into.args.get("temporary")), context.dropped_later)
    table.type = "table"
    scope.label = table.label if table.contents is not None else ""
    table_writes.create(table, select.query(tree, scope), context, tree)
    marks.created(table, context, by_query=True)
    return "SELECT INTO"


def _result(relation: Relation, context: Context) -> None:
    table = _result_table(context)
    # A query that reads no table, such as a call of setval(), is not worth a dataset.
    if context.named or context.statement.tree.find(exp.Table):
        table_writes.create(table, relation, context, context.statement.tree)


def _use(tree: exp.Use, context: Context) -> None:
    """Apply USE or a search path. It becomes part of unqualified names, so that two databases' tables stay apart."""
    tables, built_in = context.tables, context.rules.built_in_schema
    named = [tables.parts_of(name) for name in tree.expressions]
    if tree.args["kind"] == "DATABASE":
        schema = built_in or "default"
        server = tables.search_path[0][:-2]
        tables.search_path = [[*server, *named[0], Column(schema, context.rules.word(schema).name)]]
    else:  # a schema of the database that is in use
        database = tables.search_path[0][:-1]
        default = [*database, Column(built_in, built_in)] if database and built_in else []
        tables.search_path = [database * (len(parts) == 1) + parts for parts in named] or [default]


def _not_traced(context: Context) -> InputError:
    tree, tokens = context.statement.tree, context.statement.tokens
    if isinstance(tree, exp.Condition | exp.Alias | exp.Star | exp.Tuple):
        return SqlSyntaxError(f'syntax error: no statement starts with "{tokens[0].text[:40]}".', 0)
    first = [token.text.upper() for token in tokens[:4]]
    if first[1:2] == ["OR"]:
        del first[1:3]
    words = " ".join(word for word in first[:2] if word.isidentifier())[:40]
    if isinstance(tree, exp.Command) and words in ("CREATE TABLE", "CREATE VIEW", "ALTER TABLE"):
        return SqlSyntaxError(f"syntax error: this {words} cannot be parsed (read as {context.rules.name}).", 0)
    return InputError(f"{words} is not traced.", 0)


def _result_table(context: Context) -> Table:
    """Return the next result dataset, or the table that the catalog says it fills."""
    tables = context.tables
    table = tables.result(context.routine)
    if not context.routine and (parts := tables.catalog.shape(table.name).stands_for):
        table = tables.named(parts)
        table.type = "table"
    return table
