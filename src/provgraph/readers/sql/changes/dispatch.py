"""Sends a statement that changes rows to the code for its kind. It may stand in a CTE or a FROM clause."""

from sqlglot import exp

from provgraph.readers.sql import ctes
from provgraph.readers.sql.changes import inserts, merges, updates
from provgraph.readers.sql.flow import Relation
from provgraph.readers.sql.scopes import Scope

CHANGES = (exp.Insert, exp.MultitableInserts, exp.Update, exp.Delete, exp.Merge)


def change(syntax: exp.Expr, scope: Scope) -> Relation | None:
    """Record what the statement writes, and give what it returns, if anything."""
    ctes.bind(syntax, scope)
    scope.syntax = syntax
    if isinstance(syntax, exp.Insert):
        return inserts.insert(syntax, scope)
    if isinstance(syntax, exp.Update):
        return updates.update(syntax, scope)
    if isinstance(syntax, exp.Delete):
        return updates.delete(syntax, scope)
    if isinstance(syntax, exp.MultitableInserts):
        inserts.insert_several(syntax, scope)
        return None
    return merges.merge(syntax, scope)
