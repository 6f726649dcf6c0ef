"""Names the columns of a query: by an alias, by a list of names, or as the database would."""

import re
from collections.abc import Sequence

from sqlglot import exp

from provgraph.model.names import Column
from provgraph.readers.flow.nodes import (
    Field,
    Item,
    Node,
    Relation,
    align,
    blurred,
    labels_of,
)
from provgraph.readers.sql.query.scopes import Scope


def output_column(syntax: exp.Expr, position: int, scope: Scope) -> Column:
    """Return the name that the database gives a select item, or `_col` and its position if that is not known."""
    rules = scope.context.rules
    if isinstance(syntax, exp.Alias):
        return rules.column(syntax.args["alias"])
    if isinstance(syntax, exp.Column) and isinstance(syntax.this, exp.Identifier):
        return rules.column(syntax.this)
    by_content = rules.names_items_by_content
    wrappers: tuple[type, ...] | type
    wrappers = (exp.Paren, exp.Cast, exp.Window, exp.Filter, exp.WithinGroup, exp.Bracket) if by_content else exp.Paren
    if rules.cast_keeps_name:
        wrappers = (exp.Paren, exp.Cast)
    while isinstance(syntax, wrappers):
        syntax = syntax.this
    if isinstance(syntax, exp.Dot):
        syntax = syntax.expression
    if isinstance(syntax, exp.Identifier) or (isinstance(syntax, exp.Column) and not syntax.find(exp.Parameter)):
        return rules.column(syntax.this if isinstance(syntax, exp.Column) else syntax)
    if by_content and isinstance(syntax, exp.Subquery) and syntax.selects:
        return output_column(syntax.selects[0], position, scope)
    if (
        by_content
        and isinstance(syntax, exp.Func)
        and (call := re.match(r"\w+(?=\()|CASE\b", scope.context.text(syntax)))
    ):
        return generated_column(call.group(), scope)
    if rules.names_items_by_position:
        return generated_column("col" if isinstance(syntax, exp.Explode) else f"_c{position}", scope)
    return Column(f"_col{position + 1}", f"_col{position + 1}")


def generated_column(name: str, scope: Scope) -> Column:
    """Return a column whose name the database generates, and note that the name is not evidence."""
    column = scope.context.rules.word(name)
    scope.context.unnamed.add(column.key)
    return column


def renamed(relation: Relation, alias: exp.Expr, scope: Scope) -> Relation:
    """Apply the column list of an alias to a relation. The list may be shorter than the relation."""
    names = alias.args.get("columns")
    return with_names(relation, listed_columns(names, scope), alias, scope) if names else relation


def listed_columns(names: Sequence[exp.Expr], scope: Scope) -> list[Column]:
    """Return the columns that a list of identifiers or column definitions names."""
    rules = scope.context.rules
    return [rules.column(name if isinstance(name.this, str) else name.this) for name in names]


def with_names(relation: Relation, columns: Sequence[Column], syntax: exp.Expr, scope: Scope) -> Relation:
    """Rename the first columns of a relation by position, and report names that cannot be matched."""
    aligned = align([Field(column, Node()) for column in columns], relation.items, same_width=False)
    items: list[Item] = [Field(name.column, value.node) for name, value in aligned.front]
    if not aligned.left:
        return relation.with_items([*items, *aligned.right])
    if aligned.right:
        label = labels_of(relation.gaps)
        scope.context.report(syntax, f"the columns of {label} cannot be matched by position. Load its DDL.")
    else:
        scope.context.report(syntax, f"{len(columns)} names are given for {len(relation.items)} columns.")
    unknown = blurred(item.node for item in aligned.right)
    return relation.with_items(
        [*items, *(Field(name.column, unknown) for name in aligned.left if isinstance(name, Field))]
    )


def function_name(call: exp.Expr) -> str:
    """Return the name of a called function, in lower case."""
    return (
        call.sql_name() if isinstance(call, exp.Func) and not isinstance(call, exp.Anonymous) else call.name
    ).lower()
