"""Sends INSERT, UPDATE, DELETE and MERGE to their code. Such a statement may also be in a CTE or a FROM clause."""

from sqlglot import exp

from provgraph.model.errors import InputError
from provgraph.readers.flow.nodes import Field, Relation
from provgraph.readers.sql.query import ctes, remote, select
from provgraph.readers.sql.query.scopes import Scope
from provgraph.readers.sql.statements import insert, merge, update


def change(syntax: exp.Expr, scope: Scope) -> Relation | None:
    """Record what the statement writes, and return the rows of its RETURNING or OUTPUT, if any."""
    ctes.bind(syntax, scope)
    scope.syntax = syntax
    if isinstance(syntax, exp.Insert):
        remote.restore_call(syntax.this)
        _expand_column_list(syntax.this, scope)
        return insert.insert(syntax, scope)
    if isinstance(syntax, exp.Update):
        return update.update(syntax, scope)
    if isinstance(syntax, exp.Delete):
        return update.delete(syntax, scope)
    if isinstance(syntax, exp.MultitableInserts):
        insert.insert_several(syntax, scope)
        return None
    return merge.merge(syntax, scope)


def _expand_column_list(target: exp.Expr, scope: Scope) -> None:
    """Replace ClickHouse's `INSERT INTO t (* EXCEPT (a))` or `(COLUMNS('pattern'))` by the columns' names."""
    if not isinstance(target, exp.Schema) or not target.find(exp.Star, exp.Columns):
        return
    items = [
        exp.Column(this=part.copy()) if isinstance(part, exp.Identifier) else part.copy() for part in target.expressions
    ]
    relation = select.query(exp.Select(expressions=items, from_=exp.From(this=target.this.copy())), scope.beside(""))
    if relation.gaps:
        raise InputError(f"the list of columns needs the columns of {relation.gaps[0].label}. Load its DDL.", 0)
    fields = (item for item in relation.items if isinstance(item, Field))
    target.set("expressions", [exp.Identifier(this=item.column.name, quoted=True) for item in fields])
