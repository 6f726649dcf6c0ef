"""WITH: common table expressions, recursive and data-changing ones too."""

from sqlglot import exp

from provgraph.readers.sql import changes, expressions, queries, setops, sources
from provgraph.readers.sql.flow import Field, Node, Relation
from provgraph.readers.sql.scopes import Scope


def bind(syntax: exp.Expr, scope: Scope) -> None:
    """Make the statement's CTEs visible in its scope."""
    clause = syntax.args.get("with_")
    if not clause:
        return
    scope.ctes = scope.ctes.new_child()
    rules = scope.context.rules
    # These databases have no RECURSIVE keyword, or do not require it.
    recursive = clause.args.get("recursive") or rules.family in ("tsql", "oracle", "sqlite", "snowflake")
    for cte in clause.expressions:
        if cte.args.get("scalar"):
            scope.aliases[rules.column(cte.args["alias"].this).key] = expressions.evaluate(cte.this, scope)
            continue
        alias = cte.args["alias"]
        key = cte_key(alias.this, scope)
        body = cte.this.unnest() if isinstance(cte.this, exp.Subquery) else cte.this
        if recursive and isinstance(body, exp.Union) and _mentions(body.expression, key, scope):
            relation = _recursive(body, alias, key, scope)
        elif isinstance(body, exp.Insert | exp.Update | exp.Delete | exp.Merge):
            relation = changes.change(body, scope.beside(alias.name)) or Relation([])
        else:
            relation = queries.query(cte.this, scope.beside(alias.name))
        scope.ctes[key] = sources.renamed(relation, alias, scope)


def cte_key(identifier: exp.Expr, scope: Scope) -> str:
    return scope.context.rules.column(identifier).key


def _mentions(syntax: exp.Expr, key: str, scope: Scope) -> bool:
    tables = (table for table in syntax.find_all(exp.Table) if not table.db and isinstance(table.this, exp.Identifier))
    return any(cte_key(table.this, scope) == key for table in tables)


def _recursive(body: exp.Union, alias: exp.TableAlias, key: str, scope: Scope) -> Relation:
    """The anchor gives the columns. The other branches read them and feed back into them, which makes a cycle."""
    inner = scope.beside(alias.name)
    inner.ctes = inner.ctes.new_child()
    bind(body, inner)
    repeated = [body]
    while isinstance(repeated[0].this, exp.Union) and _mentions(repeated[0].this, key, scope):
        repeated.insert(0, repeated[0].this)
    anchor = sources.renamed(queries.query(repeated[0].this, inner.beside(alias.name)), alias, scope)
    items = [Field(item.column, Node([item.node])) if isinstance(item, Field) else item for item in anchor.items]
    loop = inner.ctes[key] = Relation(items, Node(control=[anchor.rows]), Node([anchor.counted]))
    result = loop
    for union in repeated:
        result = setops.apply(union, result, queries.query(union.expression, inner.beside(alias.name)), scope)
    for item, final in zip(loop.items, result.items, strict=True):
        if isinstance(item, Field):
            item.node.data.append(final.node)
    loop.rows.control.append(result.rows)
    loop.counted.data.append(result.counted)
    return queries.ordered(result, body, inner)
