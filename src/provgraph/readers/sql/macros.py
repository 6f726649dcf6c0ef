"""`pg_assumed(a, b)`, which a template leaves in place of a macro that is not known."""

from sqlglot import exp

from provgraph.readers.sql.flow import Node, assumed, computed
from provgraph.readers.sql.scopes import Scope

FUNCTION = "pg_assumed"


def value_of(call: exp.Anonymous, scope: Scope) -> Node:
    """Return a value that is assumed to come from the known columns which the arguments name.

    An argument may be any word, so one that is no known column gives nothing, and proves nothing about a table.
    """
    parts = call.dfs(prune=lambda part: isinstance(part, exp.Query | exp.Column))
    uses = (part for part in parts if isinstance(part, exp.Column) and isinstance(part.this, exp.Identifier))
    node = computed([assumed(value for use in uses if (value := scope.known_value(use)))])
    node.structured = False
    return node
