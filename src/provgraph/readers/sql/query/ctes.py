"""Binds the common table expressions of WITH, including recursive ones and those that change data."""

from graphlib import CycleError, TopologicalSorter

from sqlglot import exp

from provgraph.model.errors import InputError
from provgraph.readers.flow.nodes import Field, Node, Relation
from provgraph.readers.sql.query import expressions, order_by, setops, sources
from provgraph.readers.sql.query.column_names import listed_columns, renamed
from provgraph.readers.sql.query.methods import as_column
from provgraph.readers.sql.query.scopes import CHANGES, Alias, Range, Scope


def bind(syntax: exp.Expr, scope: Scope) -> None:
    """Make the statement's CTEs visible in its scope."""
    clause = syntax.args.get("with_")
    if not clause:
        return
    scope.ctes = scope.ctes.new_child()
    recursive, ahead = _visibility(clause, scope)
    for cte in _used_first(clause.expressions, scope) if ahead else clause.expressions:
        if cte.args.get("scalar"):
            if not _needs_row(cte, syntax, scope):
                _bind_value(cte, scope)
            continue
        alias = cte.args["alias"]
        key = cte_key(alias.this, scope)
        if key in scope.ctes.maps[0]:
            scope.context.report(alias, f'two CTEs of one WITH are named "{alias.name}".')
        body = cte.this.unnest() if isinstance(cte.this, exp.Subquery) else cte.this
        if recursive and isinstance(body, exp.Union) and _mentions(body.expression, key, scope):
            relation = _with_search_columns(_recursive(body, alias, key, scope), clause, scope)
        elif isinstance(body, CHANGES):
            relation = scope.context.trace_change(body, scope.beside(alias.name)) or Relation([])
        else:
            relation = sources.as_document(scope.context.trace_query(cte.this, scope.beside(alias.name)), cte.this)
        scope.ctes[key] = renamed(relation, alias, scope)


def bind_row_values(select: exp.Select, scope: Scope) -> None:
    """Bind ClickHouse's `WITH x + 1 AS n` once FROM is in scope, because it may use FROM's columns."""
    for cte in select.ctes:
        if cte.args.get("scalar") and cte_key(cte.args["alias"].this, scope) not in scope.aliases:
            _bind_value(cte, scope)


def _needs_row(cte: exp.CTE, owner: exp.Expr, scope: Scope) -> bool:
    parts = cte.this.walk(prune=lambda part: isinstance(part, exp.Query))
    uses = (part for part in parts if isinstance(part, exp.Column))
    return isinstance(owner, exp.Select) and any(cte_key(use.this, scope) not in scope.aliases for use in uses)


def _bind_value(cte: exp.CTE, scope: Scope) -> None:
    scope.aliases[cte_key(cte.args["alias"].this, scope)] = Alias(expressions.evaluate(cte.this, scope), cte.this)


def cte_key(identifier: exp.Expr, scope: Scope) -> str:
    return scope.context.rules.column(identifier).key


def _names_in(syntax: exp.Expr, scope: Scope) -> list[str]:
    """Return the unqualified names that the syntax reads from, except those that a WITH inside it binds."""
    names = []
    pending: list[tuple[exp.Expr, frozenset[str]]] = [(syntax, frozenset())]
    while pending:
        part, bound = pending.pop()
        if clause := part.args.get("with_"):
            recursive, ahead = _visibility(clause, scope)
            keys = [cte_key(cte.args["alias"].this, scope) for cte in clause.expressions]
            for position, cte in enumerate(clause.expressions):
                sees_itself = recursive and isinstance(cte.this.unnest(), exp.Union)
                visible = [*keys[: position + sees_itself], *(keys[position + 1 :] if ahead else ())]
                pending.append((cte.this, bound.union(visible)))
            bound = bound.union(keys)
        is_plain = isinstance(part, exp.Table) and not part.db and isinstance(part.this, exp.Identifier)
        if is_plain and (key := cte_key(part.this, scope)) not in bound:
            names.append(key)
        pending += ((child, bound) for child in part.iter_expressions(reverse=True) if child is not clause)
    return names


def _visibility(clause: exp.Expr, scope: Scope) -> tuple[bool, bool]:
    """Return whether a CTE of this WITH may use itself, and whether it may use those that follow it."""
    rules, marked = scope.context.rules, bool(clause.args.get("recursive"))
    return marked or rules.implicit_recursion, marked or rules.ctes_see_later_ctes


def _mentions(syntax: exp.Expr, key: str, scope: Scope) -> bool:
    return key in _names_in(syntax, scope)


def _used_first(ctes: list[exp.CTE], scope: Scope) -> list[exp.CTE]:
    """Sort CTEs so that each follows those that it uses. After WITH RECURSIVE, they may come in any order."""
    by_key = {cte_key(cte.args["alias"].this, scope): cte for cte in ctes}
    uses = {key: [o for o in _names_in(cte, scope) if o in by_key and o != key] for key, cte in by_key.items()}
    try:
        return [by_key[key] for key in TopologicalSorter(uses).static_order()]
    except CycleError:
        raise InputError("CTEs that use each other are not traced.", scope.context.statement.line_of(ctes[0])) from None


def _with_search_columns(relation: Relation, clause: exp.Expr, scope: Scope) -> Relation:
    """Add the columns of SEARCH and CYCLE, which are computed from the columns that they list."""
    cte_scope = Scope(scope.context, ranges=[Range((), "the CTE", relation)])
    added = []
    for part in filter(None, (clause.args.get("search"), clause.args.get("cycle"))):
        keys = (as_column([key]) for key in part.this.find_all(exp.Identifier))
        value = Node(expressions.evaluate(key, cte_scope) for key in keys)
        names = filter(None, (part.expression, part.args.get("using")))
        added += [Field(column, value) for column in listed_columns(list(names), scope)]
    return relation.with_items([*relation.items, *added]) if added else relation


def _recursive(body: exp.Union, alias: exp.TableAlias, key: str, scope: Scope) -> Relation:
    """Return the rows of a recursive CTE.

    The anchor gives the columns. The other branches read them and feed back into them, which makes a cycle in the
    graph.
    """
    inner = scope.beside(alias.name)
    inner.ctes = inner.ctes.new_child()
    bind(body, inner)
    repeated = [body]
    while isinstance(repeated[0].this, exp.Union) and _mentions(repeated[0].this, key, scope):
        repeated.insert(0, repeated[0].this)
    anchor = renamed(scope.context.trace_query(repeated[0].this, inner.beside(alias.name)), alias, scope)
    items = [Field(item.column, Node([item.node])) if isinstance(item, Field) else item for item in anchor.items]
    loop = inner.ctes[key] = Relation(items, Node(control=[anchor.rows]), Node([anchor.counted]))
    result = loop
    for union in repeated:
        result = setops.apply(
            union, result, scope.context.trace_query(union.expression, inner.beside(alias.name)), scope
        )
    for item, final in zip(loop.items, result.items, strict=True):
        if isinstance(item, Field):
            item.node.data.append(final.node)
    loop.rows.control.append(result.rows)
    loop.counted.data.append(result.counted)
    return order_by.ordered(result, body, inner)
