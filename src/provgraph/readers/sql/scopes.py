"""Finds the value that a column name means, by SQL's rules of scope."""

from collections import ChainMap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import NamedTuple

from sqlglot import exp

from provgraph.model.names import Column
from provgraph.readers.sql.flow import Field, Gap, Item, Node, Relation, blurred, member, struct
from provgraph.readers.sql.script import Context

_HIERARCHY_COLUMNS = {"level", "connect_by_isleaf", "connect_by_iscycle"}


class Range(NamedTuple):
    """One item of a FROM clause, under the name that qualifies its columns."""

    names: tuple[str, ...]
    label: str
    relation: Relation
    aliased: bool = False


@dataclass(slots=True)
class Scope:
    context: Context
    parent: "Scope | None" = None
    ctes: ChainMap[str, Relation] = field(default_factory=ChainMap)
    label: str = ""
    syntax: exp.Expr | None = None
    ranges: list[Range] = field(default_factory=list)
    star: list[Item] = field(default_factory=list)  # what `*` means
    merged: dict[str, Field] = field(default_factory=dict)  # the columns of USING
    aliases: dict[str, Node] = field(default_factory=dict)
    aliases_visible: bool = False
    conditions: list[Node] = field(default_factory=list)
    _qualified: set[tuple[str, str]] | None = None

    def inner(self, label: str = "", syntax: exp.Expr | None = None) -> "Scope":
        """A scope for a query inside this one, which may use this one's columns."""
        return Scope(self.context, self, self.ctes, label or self.label, syntax)

    def beside(self, label: str) -> "Scope":
        """A scope for a derived table, which cannot see the FROM clause that it stands in."""
        return Scope(self.context, self.parent, self.ctes, label)

    def outwards(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope is not None:
            yield scope
            scope = scope.parent

    def counted(self) -> Node:
        return Node(one.relation.counted for one in self.ranges)

    def range_named(self, qualifier: Sequence[exp.Expr]) -> Range | None:
        keys = tuple(self.context.rules.part(part).key for part in qualifier)
        folded = tuple(key.lower() for key in keys)
        for scope in self.outwards():
            found = [one for one in scope.ranges if _same_ending(one.names, keys)]
            if not found and self.context.rules.table_case == "exact":  # aliases ignore case even there
                found = [one for one in scope.ranges if _same_ending(tuple(map(str.lower, one.names)), folded)]
            if found:
                return next((one for one in found if one.names == keys), found[0])
        return None

    def resolve(self, syntax: exp.Column) -> Node:
        node = self._resolve(syntax, syntax.parts)
        self.context.note_named(node, syntax)
        return node

    def _resolve(self, syntax: exp.Column, parts: Sequence[exp.Expr]) -> Node:
        rules = self.context.rules
        for length in range(len(parts) - 1, 0, -1):
            if one := self.range_named(parts[:length]):
                return self._fields(
                    self.column_of(one, rules.column(parts[length]), syntax), parts[length + 1 :], syntax
                )
        if len(parts) == 1:
            return self._unqualified(syntax, parts[0])
        if (value := self.context.outer_value(syntax, self)) is not None:
            return value
        if parts[-1].name.lower() in ("nextval", "currval"):
            return Node()
        key = rules.column(parts[0]).key
        ranges = [one for scope in self.outwards() for one in scope.ranges]
        if any(one.relation.named(key) or (rules.structs and one.relation.gaps) for one in ranges):
            return self._fields(self._unqualified(syntax, parts[0]), parts[1:], syntax)
        qualifier = ".".join(part.name for part in parts[:-1])
        self.context.report(syntax, f'"{qualifier}" in {self.context.text(syntax)} is no table or alias of this query.')
        return Node()

    def _fields(self, node: Node, path: Sequence[exp.Expr], syntax: exp.Expr) -> Node:
        self.context.note_named(node, syntax)
        for part in path:
            node = member(node, self.context.rules.column(part))
        return node

    def column_of(self, one: Range, column: Column, syntax: exp.Expr) -> Node:
        found = [(one.label, item.node) for item in one.relation.named(column.key)]
        gaps = [gap for gap in one.relation.gaps if column.key not in gap.hidden]
        if not found and column.name.lower() in self.context.rules.pseudo_columns:
            return Node()
        return self._only(found, gaps, column, syntax, [one])

    def _unqualified(self, syntax: exp.Expr, identifier: exp.Expr) -> Node:
        rules = self.context.rules
        column = rules.column(identifier)
        gaps: list[Gap] = []
        if rules.family == "mysql" and (value := self.context.outer_value(syntax, self)) is not None:
            return value  # there a variable hides a column
        for scope in self.outwards():
            if column.key in scope.merged:
                found = [("", scope.merged[column.key].node)]
            else:
                found = [(one.label, item.node) for one in scope.ranges for item in one.relation.named(column.key)]
            if found and gaps:  # an inner table without DDL would hide it, if it has such a column
                return self._ambiguous(found, gaps, column, syntax)
            if found:
                return self._only(found, [], column, syntax, [])
            if column.key in scope.aliases and (scope.aliases_visible or rules.lateral_aliases) and not gaps:
                return scope.aliases[column.key]
            if (value := scope._not_a_column(identifier, column)) is not None:
                return value
            if not gaps:  # in a subquery, an unqualified name is its own tables' unless known to be another's
                gaps = scope._gaps_for(column)
        if (value := self.context.outer_value(syntax, self)) is not None:
            return value
        if not gaps and column.key in self.aliases:
            return self.aliases[column.key]
        if not gaps and rules.family == "sqlite" and identifier.args.get("quoted"):
            return Node()  # SQLite takes a quoted name that matches nothing for a string
        return self._only([], gaps, column, syntax, self.ranges)

    def _not_a_column(self, identifier: exp.Expr, column: Column) -> Node | None:
        word = "" if identifier.args.get("quoted") else column.name.lower()
        if word in self.context.rules.pseudo_columns or word == "default":
            return Node()
        if word in _HIERARCHY_COLUMNS and self.syntax is not None and self.syntax.args.get("connect"):
            return Node()
        for one in self.ranges:
            if one.names[-1:] == (column.key,) and (
                not one.relation.gaps
                or (one.aliased and self.context.rules.family in ("postgres", "bigquery", "duckdb"))
            ):
                return struct(one.relation)
        return None

    def _gaps_for(self, column: Column) -> list[Gap]:
        holders = [(one, gap) for one in self.ranges for gap in one.relation.gaps if column.key not in gap.hidden]
        if len(holders) > 1 and self.syntax is not None:
            # If the query says `a.x` anywhere, then a has x, and a valid query can mean no other by plain `x`.
            if self._qualified is None:
                rules = self.context.rules
                self._qualified = {
                    (rules.part(use.args["table"]).key, rules.column(use.this).key)
                    for use in self.syntax.walk(
                        prune=lambda node: node is not self.syntax and isinstance(node, exp.Query)
                    )
                    if isinstance(use, exp.Column) and use.args.get("table")
                }
            shown = [pair for pair in holders if pair[0].names and (pair[0].names[-1], column.key) in self._qualified]
            holders = shown or holders
        return [gap for _, gap in holders]

    def _only(
        self, found: list[tuple[str, Node]], gaps: list[Gap], column: Column, syntax: exp.Expr, searched: list[Range]
    ) -> Node:
        if len(found) == 1:
            return found[0][1]
        if found:
            return self._ambiguous(found, [], column, syntax)
        if len(gaps) == 1:
            return gaps[0].resolve(column)
        if gaps:
            return self._ambiguous([], gaps, column, syntax)
        known = [item.column.name for one in searched for item in one.relation.items if isinstance(item, Field)]
        near = get_close_matches(column.name, known, 1)
        where = " or ".join(one.label for one in searched) or "any table of this query"
        advice = f"Did you mean {near[0]}?" if near else "Check the name, or load the current DDL."
        self.context.report(syntax, f'"{column.name}" is not a column of {where}. {advice}')
        return Node()

    def _ambiguous(self, found: list[tuple[str, Node]], gaps: list[Gap], column: Column, syntax: exp.Expr) -> Node:
        labels = [gap.label for gap in gaps] + [label for label, _ in found]
        options = " or ".join(f"{label}.{column.name}" for label in labels)
        advice = "Load their DDL, or qualify it." if gaps else "Qualify it."
        self.context.report(syntax, f'"{column.name}" could be {options}. {advice}')
        return blurred([gap.node for gap in gaps] + [node for _, node in found])


def _same_ending(names: tuple[str, ...], keys: tuple[str, ...]) -> bool:
    length = min(len(names), len(keys))
    return length > 0 and names[-length:] == keys[-length:]
