"""Resolves a column name to its value, by SQL's rules of scope.

Without DDL, a plain name may have two valid readings. These count as certain, because the other makes little sense. In
a subquery, a whole select item, an aggregate's argument, or a key of GROUP BY or ORDER BY is the subquery's own column.
In GROUP BY, HAVING or QUALIFY, a name that is also an alias is the alias. A table's name in `row_to_json` and similar
is the whole row. Beside a table and an UNNEST with an alias, a name is the table's column, but that proves nothing to
other statements.
"""

import re
from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import partial
from typing import NamedTuple, Protocol

from sqlglot import exp

from provgraph.model.evidence import ONLY_CANDIDATE, PROVED
from provgraph.model.names import Column
from provgraph.readers.flow.nodes import Field, Gap, Item, Node, Relation, assumed, blurred, computed, member, struct
from provgraph.readers.sql.evidence import Choice
from provgraph.readers.sql.query import conventions, lookalikes
from provgraph.readers.sql.query.context import Context
from provgraph.readers.sql.table_state import Table

_TAKES_ROWS = re.compile(r"(?:row_)?to_jsonb?|jsonb?_?(?:array)?agg|jsonformat|hstore")
_MONEY = re.compile(r"\$\d+")  # sqlglot parses T-SQL's $10.50 as a qualified name
_HABIT = 3  # unqualified names in a select list, from which that counts as the author's style
_HIERARCHY_COLUMNS = {"level", "connect_by_isleaf", "connect_by_iscycle"}
CHANGES = (exp.Insert, exp.MultitableInserts, exp.Update, exp.Delete, exp.Merge)  # statements that change rows


class Element(NamedTuple):
    """The alias of BigQuery's `UNNEST(array) AS alias`. It is a value, and a struct's fields need no qualifier."""

    alias: Field
    may_be_struct: bool  # of fields that are not known


class Range(NamedTuple):
    """One item of a FROM clause, under the name that qualifies its columns."""

    names: tuple[str, ...]
    label: str
    relation: Relation
    aliased: bool = False
    table: Table | None = None  # unless it is a query or a function
    syntax: exp.Expr | None = None
    is_file: bool = False
    element: Element | None = None

    @property
    def marked(self) -> bool:
        """Whether it goes by a name such as `#orders`, whose mark is not in `names`."""
        return not self.aliased and self.label.startswith(("#", "@"))


class Alias(NamedTuple):
    """A name that a select item gives to its value."""

    node: Node
    syntax: exp.Expr


class Outside(Protocol):
    """Resolves the names that are not columns or tables: variables, cursors and users' functions."""

    def value(self, syntax: exp.Expr, scope: "Scope") -> Node | None: ...

    def relation(self, syntax: exp.Expr, scope: "Scope") -> Relation | None: ...


@dataclass(slots=True, kw_only=True)
class ScopeContext(Context):
    """A statement's context, with the ways in which its scopes reach code that is built on them.

    SQL's grammar is recursive: an expression or a FROM item may hold a query, and a query may hold an INSERT. The
    modules for the parts call back through `trace_query` and `trace_change`, so that imports point one way.
    """

    trace_query: Callable[[exp.Expr, "Scope"], Relation]
    trace_change: Callable[[exp.Expr, "Scope"], Relation | None]
    outside: Outside
    variables_first: bool  # a variable hides a column of its name

    def outer_value(self, syntax: exp.Expr, scope: "Scope") -> Node | None:
        """Return the value of a variable, a record's field or a user's function, if the syntax is one."""
        value = self.outside.value(syntax, scope)
        if value is not None and isinstance(syntax, exp.Column) and not syntax.table:
            self.unnamed.add(self.rules.column(syntax.this).key)
        return value

    def outer_relation(self, syntax: exp.Expr, scope: "Scope") -> Relation | None:
        """Return the rows of a FROM item that is not a table, such as a trigger's `inserted` or a collection."""
        return self.outside.relation(syntax, scope)


@dataclass(slots=True)
class Scope:
    """The names that are visible at one point of a query."""

    context: ScopeContext
    parent: "Scope | None" = None
    ctes: ChainMap[str, Relation] = field(default_factory=ChainMap)
    label: str = ""
    syntax: exp.Expr | None = None
    ranges: list[Range] = field(default_factory=list)
    star: list[Item] = field(default_factory=list)  # what `*` means
    merged: dict[str, Field] = field(default_factory=dict)  # the columns of USING
    aliases: dict[str, Alias] = field(default_factory=dict)
    clause: str = ""  # group, having, qualify or order, while one of those that may use aliases is read
    generators: list[exp.Expr] | None = None  # while select items are read: the calls in them that make rows
    conditions: list[Node] = field(default_factory=list)
    needs_qualifier: bool = False  # its ranges, such as `excluded`, do not count for a plain name
    ahead: Callable[[str, exp.Expr], Alias | None] | None = None  # finds an alias that is used before it is given
    _uses: set[tuple[str, str]] | None = None
    _selected: set[str] | None = None

    def inner(self, label: str = "", syntax: exp.Expr | None = None) -> "Scope":
        """Return a scope for a nested query, which may use this one's columns."""
        return Scope(self.context, self, self.ctes, label or self.label, syntax)

    def beside(self, label: str) -> "Scope":
        """Return a scope for a derived table, which cannot see the FROM clause that contains it."""
        return Scope(self.context, self.parent, self.ctes, label)

    def outwards(self) -> Iterator["Scope"]:
        """Yield this scope, then each one around it."""
        scope: Scope | None = self
        while scope is not None:
            yield scope
            scope = scope.parent

    def counted(self) -> Node:
        """Return a node whose inputs are the datasets that COUNT(*) counts here."""
        return Node(source.relation.counted for source in self.ranges)

    def range_named(self, qualifier: Sequence[exp.Expr]) -> Range | None:
        """Return the FROM item that a qualifier means, from the nearest scope that has one."""
        rules = self.context.rules
        keys = tuple([rules.part(part).key for part in qualifier])
        if rules.hash_tables:  # `[@rows].id`, and `#orders.id` beside `orders.id`
            marked = bool(qualifier[-1].args.get("temporary")) or keys[-1].startswith(("#", "@"))
            keys = tuple(key.lstrip("#@") for key in keys)
            ranges = (source for scope in self.outwards() for source in scope.ranges)
            if match := next(
                (source for source in ranges if source.names[-1:] == keys and source.marked == marked), None
            ):
                return match
        scope: Scope | None = self
        while scope is not None:
            for source in scope.ranges:
                if source.names == keys:
                    return source
            for source in scope.ranges:
                if not source.aliased and _same_ending(source.names, keys):
                    return source
                if rules.table_case == "exact" and [n.lower() for n in source.names[-1:]] == [k.lower() for k in keys]:
                    return source  # aliases ignore case even there
            scope = scope.parent
        return None

    def at_position(self, position: int, ranges: Sequence[Range], syntax: exp.Expr) -> Node:
        """Return the column that `$1` or `#1` means. For a file's column, that is also its name."""
        leading = [item for source in ranges for item in source.relation.items][:position]
        if len(leading) == position > 0 and not any(isinstance(item, Gap) for item in leading):
            return leading[-1].node
        if len(ranges) == 1 and leading and isinstance(leading[0], Gap) and ranges[0].is_file:
            return leading[0].resolve(Column(f"${position}", f"${position}"))
        self.context.report(syntax, f"column {position} is not known. Load the DDL of the query's tables.")
        return blurred(item.node for item in leading)

    def resolve(self, syntax: exp.Column) -> Node:
        """Return the value of a column name, and record that the statement names it. An unknown name is reported."""
        plain = (arguments := syntax.args).get("table") is None
        node = self._unqualified(syntax, arguments["this"]) if plain else self._resolve(syntax, syntax.parts)
        self.context.note_named(node, syntax)
        return node

    def known_value(self, syntax: exp.Column) -> Node | None:
        """Return the value of a name only if a table or an alias is known to have it. Nothing is reported."""
        rules, parts = self.context.rules, syntax.parts
        if len(parts) > 1 and (source := self.range_named(parts[:1])):
            matches = source.relation.named(rules.column(parts[1]).key)
            return self._fields(matches[0].node, parts[2:], None) if len(matches) == 1 else None
        key = rules.column(parts[0]).key
        for scope in self.outwards():
            merged = [scope.merged[key]] if key in scope.merged else []
            nodes = [item.node for item in merged or (i for source in scope.ranges for i in source.relation.named(key))]
            if not nodes and key in scope.aliases:
                nodes = [scope.aliases[key].node]
            if nodes:
                return self._fields(Node(nodes), parts[1:], None)
        return None

    def _resolve(self, syntax: exp.Column, parts: Sequence[exp.Expr]) -> Node:
        rules = self.context.rules
        if isinstance(syntax.this, exp.Parameter) and (source := self.range_named([syntax.args["table"]])):
            return self.at_position(int(syntax.this.name), [source], syntax)
        first = self.range_named(parts[:1])
        for length in (1,) if first and (first.aliased or len(parts) == 2) else range(len(parts) - 1, 0, -1):
            if source := first if length == 1 else self.range_named(parts[:length]):
                value = self.column_of(source, rules.column(parts[length]), syntax)
                return self._fields(value, parts[length + 1 :], syntax) if length + 1 < len(parts) else value
        if (variable := self.context.outer_value(syntax, self)) is not None:
            return variable
        if parts[-1].name.lower() in ("nextval", "currval") or (
            rules.money_literals and _MONEY.fullmatch(parts[0].name)
        ):
            return Node()
        key = rules.column(parts[0]).key
        ranges = [source for scope in self.outwards() for source in scope.ranges]
        if key in self.aliases or any(
            source.relation.named(key) or (rules.structs and source.relation.gaps) for source in ranges
        ):
            return self._fields(self._unqualified(syntax, parts[0]), parts[1:], syntax)
        if parts[0].name.lower() == "_metadata" and "_metadata" in rules.pseudo_columns:
            return Node()
        qualifier = ".".join(part.name for part in parts[:-1])
        self.context.report(
            syntax, f'"{qualifier}" in {self.context.text(syntax)} is not a table or alias of this query.'
        )
        return Node()

    def _fields(self, node: Node, path: Sequence[exp.Expr], syntax: exp.Expr | None) -> Node:
        if syntax is not None:
            self.context.note_named(node, syntax)
        for part in path:
            node = member(node, self.context.rules.column(part))
        return node

    def column_of(self, source: Range, column: Column, syntax: exp.Expr) -> Node:
        """Return the value of a column of one FROM item."""
        named = source.relation.named(column.key)
        if len(named) == 1:
            return named[0].node
        if not named and column.name.lower() in self.context.rules.pseudo_columns:
            return Node()
        gaps = [gap for gap in source.relation.gaps if gap.may_hold(column.key)]
        return self._only([(source.label, item.node) for item in named], gaps, column, syntax, [source])

    def _unqualified(self, syntax: exp.Expr, identifier: exp.Expr) -> Node:
        """Return the value of a name without a qualifier, searching this scope and then each one around it."""
        rules = self.context.rules
        column = rules.column(identifier)
        key = column.key
        gaps: list[Gap] = []
        outer: list[Gap] | None = None  # the gaps of outer queries, if the subquery may be correlated
        unnesting: Scope | None = None  # the nearest scope in which only an unnested struct could have it
        if self.context.variables_first and (value := self.context.outer_value(syntax, self)) is not None:
            return value
        scope: Scope | None = self
        while scope is not None:
            if scope.needs_qualifier:
                scope = scope.parent
                continue
            alias = scope._alias(key, syntax) if key in scope.aliases else None
            if alias is not None and not gaps and scope.clause in rules.aliases_first:
                return alias.node
            if key in scope.merged:
                matches = [("", scope.merged[key].node)]
            else:
                matches = [(source.label, item.node) for source in scope.ranges for item in source.relation.named(key)]
            if len(matches) == 1 and not gaps:
                return matches[0][1]
            if matches and gaps:  # an inner table without DDL would hide it, if it has such a column
                known = matches[0][1] if len(matches) == 1 else None
                value = known and conventions.in_subquery(gaps, outer or [], known, column, syntax, self.context)
                return value or self._ambiguous(matches, gaps, column, syntax)
            if len(matches) > 1 and alias is not None:
                return alias.node
            for source in scope.ranges if len(matches) > 1 else ():
                if source.element and source.element.alias.column.key == key:  # it hides columns of its name
                    return source.element.alias.node
            if matches:
                return self._only(matches, [], column, syntax, [])
            if alias is None and not gaps and scope.ahead is not None:
                alias = scope.ahead(key, syntax)
            if alias is not None and not gaps:
                return scope._alias_or_column(alias, column, syntax)
            if (value := scope._not_a_column(identifier, column)) is not None:
                return value
            if outer is not None:
                outer += (gap for gap in scope._gaps_for(column) if not any(map(gap.is_like, gaps)))
            elif not gaps:
                gaps = scope._gaps_for(column)
                if gaps and scope._elements() and (value := scope._beside_elements(gaps, column, syntax)):
                    return value
                if (
                    scope.parent
                    and any(gap.table for gap in gaps)
                    and conventions.may_be_correlated(syntax, scope.syntax)
                ):
                    outer = None if scope.shows_column(key) else []
                if not gaps and not unnesting and scope._elements():
                    unnesting = scope
            scope = scope.parent
        if (value := self.context.outer_value(syntax, self)) is not None:
            hiding = rules.proved_columns_hide_variables and conventions.proved(gaps, column, syntax, self.context)
            return hiding or value
        if not gaps and key in self.aliases:
            return self.aliases[key].node
        if unnesting:
            gaps = unnesting._with_elements(key, gaps)
        elif outer:
            value = conventions.in_subquery(gaps, outer, None, column, syntax, self.context)
            return value or self._ambiguous([], [*gaps, *outer], column, syntax)
        if rules.quoted_name_may_be_string and identifier.args.get("quoted"):
            if not gaps:
                return Node()  # a quoted name that matches nothing is a string
            if not self.shows_column(key) and (
                value := lookalikes.string_or_column(gaps, column, syntax, self.context)
            ):
                return value
        return self._only([], gaps, column, syntax, self.ranges)

    def _elements(self) -> list[Element]:
        return [source.element for source in self.ranges if source.element and source.element.may_be_struct]

    def _beside_elements(self, gaps: list[Gap], column: Column, syntax: exp.Expr) -> Node | None:
        """Return the value of a name that a table without DDL or an unnested struct may have, or None if unsure."""
        context, evidence = self.context, self.context.tables.evidence
        uses = {(qualifier.lower(), key) for qualifier, key in self._qualified_uses()}
        named = [element for element in self._elements() if (element.alias.column.key, column.key) in uses]
        if len(named) == 1:  # the query also says `element.name`, so no table can have it
            return member(named[0].alias.node, column)
        elements, _ = _element_holders(self._elements(), column.key, self.syntax)
        if len(gaps) > 1 or not gaps[0].table or not elements or self.shows_column(column.key):
            return None
        if value := conventions.proved(gaps, column, syntax, context):
            return value
        # The table's column is the likely meaning, but that proves nothing to other statements.
        if not evidence.is_guessed_to_lack(gaps[0].table, column.key):
            evidence.state_column(gaps[0].table, column, ONLY_CANDIDATE)
            return conventions.chosen(Choice(gaps[0], PROVED), column, [], syntax, context)
        conventions.assume(context, syntax, ONLY_CANDIDATE, f"the unnested field {column.name}")
        return assumed(member(element.alias.node, column) for element in elements)

    def _with_elements(self, key: str, outer: list[Gap]) -> list[Gap]:
        """Return the gaps that may hold a name: those of unnested structs, and the `outer` ones unless ruled out."""
        elements, sure = _element_holders(self._elements(), key, self.syntax) if outer else (self._elements(), True)
        aliases = (element.alias for element in elements)
        gaps = [Gap(alias.column.name, computed([alias.node]), partial(member, alias.node)) for alias in aliases]
        return gaps if sure else [*gaps, *outer]

    def _alias(self, key: str, use: exp.Expr) -> Alias | None:
        """Return the select item of that name, if the dialect allows its use in the current clause."""
        rules, alias = self.context.rules, self.aliases[key]
        if self.clause not in rules.alias_clauses and self.syntax is not None:
            return None
        if rules.where_hides_aliases and self.syntax is not None and not self.clause and self.generators is None:
            return None  # Spark's lateral aliases reach later items, but not WHERE
        aggregated = self.clause == "group" or isinstance(use.find_ancestor(exp.AggFunc, exp.Select), exp.AggFunc)
        if aggregated and not use.find_ancestor(exp.Window) and alias.syntax.find(exp.AggFunc, exp.Window):
            return None  # aggregates are neither nested nor grouped by
        return alias

    def _alias_or_column(self, alias: Alias, column: Column, syntax: exp.Expr) -> Node:
        """Return the value of an alias, which a column of a table without DDL may hide."""
        gaps = self._gaps_for(column)
        rules = self.context.rules
        if gaps and any(rules.column(use.this).key == column.key for use in alias.syntax.find_all(exp.Column)):
            return alias.node if len(gaps) > 1 and self.clause else self._only([], gaps, column, syntax, [])
        if not gaps or self.clause:  # after grouping, nothing else would be valid
            return alias.node
        if any((source.names[-1], column.key) in self._qualified_uses() for source in self.ranges if source.names):
            return self._only([], gaps, column, syntax, [])
        return conventions.alias_or_column(alias.node, gaps, column, syntax, self.context)

    def _not_a_column(self, identifier: exp.Expr, column: Column) -> Node | None:
        """Return the value of a name that is a pseudo-column, a keyword or a whole row."""
        word = "" if identifier.args.get("quoted") else column.name.lower()
        if word == "rownum" and word in self.context.rules.pseudo_columns:
            return Node(control=[key for source in self.ranges for key in source.relation.order])
        if column.name.startswith("$") and self.context.rules.quoted_pseudo_columns:
            word = column.name.lower()
        if word in self.context.rules.pseudo_columns or word == "default":
            return Node()
        if word in _HIERARCHY_COLUMNS and self.syntax is not None and self.syntax.args.get("connect"):
            return Node()
        for source in self.ranges:
            if source.names[-1:] != (column.key,):
                continue
            gaps, use = source.relation.gaps, identifier.parent
            if not gaps or self._is_row(identifier, source.aliased):
                return struct(source.relation)
            if isinstance(use, exp.Column) and not use.table and not self.shows_column(column.key):
                return lookalikes.row_or_column(gaps, column, use, self.context)
        return None

    def _is_row(self, identifier: exp.Expr, aliased: bool) -> bool:
        """Return whether a table's name, which may be a column's too, is used as a whole row."""
        use = identifier.parent
        if self.context.rules.table_hides_column:
            return True
        if use is None:
            return aliased
        parent = use.parent
        if isinstance(parent, exp.Order):  # in an aggregate
            parent = parent.parent
        if isinstance(parent, exp.Paren):
            return aliased and isinstance(parent.parent, exp.Dot)
        name = parent.name if isinstance(parent, exp.Anonymous) else parent.key if parent else ""
        return self.context.rules.whole_row_values and bool(_TAKES_ROWS.fullmatch(name.lower()))

    def _gaps_for(self, column: Column) -> list[Gap]:
        """Return the gaps of this scope that may hold a column."""
        holders = [(source, gap) for source in self.ranges for gap in source.relation.gaps if gap.may_hold(column.key)]
        if len(holders) > 1:
            # If the query says `a.x` anywhere, then a has x, and a valid query can mean no other by plain `x`.
            uses = self._qualified_uses()
            holders = [pair for pair in holders if pair[0].names and (pair[0].names[-1], column.key) in uses] or holders
        return [gap for _, gap in holders]

    def note_held(self, source: Range, column: Column) -> None:
        """Record that the statement shows a table to have a column, whether or not its DDL is known."""
        if source.names and source.relation.gaps:
            self._qualified_uses().add((source.names[-1], column.key))

    def shows_column(self, key: str) -> bool:
        """Return whether the query also names this column with the qualifier of a table that has no DDL."""
        holders = (source for source in self.ranges if source.names and source.relation.gaps)
        return any((source.names[-1], key) in self._qualified_uses() for source in holders)

    def _qualified_uses(self) -> set[tuple[str, str]]:
        if self._uses is None:
            rules, query = self.context.rules, self.syntax
            parts = query.walk(prune=lambda node: node is not query and isinstance(node, exp.Query)) if query else ()
            self._uses = {
                (rules.part(use.args["table"]).key, rules.column(use.this).key)
                for use in parts
                if isinstance(use, exp.Column) and use.args.get("table")
            }
        return self._uses

    def _unqualified_gap(self) -> Gap | None:
        """Return the first table's gap, if the query selects several plain names and qualifies all other tables'."""
        rules = self.context.rules
        if self._selected is None:
            items = self.syntax.expressions if isinstance(self.syntax, exp.Select) else []
            uses = [use for item in items for use in item.find_all(exp.Column)]
            habit = len({use.name for use in uses if not use.table}) >= _HABIT
            self._selected = {rules.part(use.parts[0]).key for use in uses if use.table and habit}
        plain = [
            gap for source in self.ranges if self._selected.isdisjoint(source.names) for gap in source.relation.gaps
        ]
        return plain[0] if len(plain) == 1 and self.ranges[0].relation.gaps == plain else None

    def _only(
        self, matches: list[tuple[str, Node]], gaps: list[Gap], column: Column, syntax: exp.Expr, searched: list[Range]
    ) -> Node:
        """Return the one value among the matches or in the gaps. Report a name that has none, or several."""
        if len(matches) == 1:
            return matches[0][1]
        if matches:
            return self._ambiguous(matches, [], column, syntax)
        if len(gaps) == 1:
            return self.context.tables.evidence.take(gaps[0], column)
        if gaps:
            value = conventions.among(gaps, self._unqualified_gap(), column, syntax, self.context)
            if value is None and (choice := self.context.tables.evidence.by_elimination(gaps, column.key)):
                value = conventions.chosen(choice, column, [gap.node for gap in gaps], syntax, self.context)
            return value or self._ambiguous([], gaps, column, syntax)
        known = [item.column.name for source in searched for item in source.relation.items if isinstance(item, Field)]
        near = get_close_matches(column.name, known, 1)
        where = " or ".join(source.label for source in searched) or "any table of this query"
        advice = f"Did you mean {near[0]}?" if near else "Check the name, or load the current DDL."
        self.context.report(syntax, f'"{column.name}" is not a column of {where}. {advice}')
        return Node()

    def _ambiguous(self, matches: list[tuple[str, Node]], gaps: list[Gap], column: Column, syntax: exp.Expr) -> Node:
        labels = [gap.label or "?" for gap in gaps] + [label for label, _ in matches]
        options = " or ".join(f"{label}.{column.name}" for label in labels[:6]) + " or others" * (len(labels) > 6)
        advice = "Load their DDL, or qualify it." if gaps else "Qualify it."
        self.context.report(syntax, f'"{column.name}" could be {options}. {advice}')
        return blurred([gap.node for gap in gaps] + [node for _, node in matches])


def _same_ending(names: tuple[str, ...], keys: tuple[str, ...]) -> bool:
    length = min(len(names), len(keys))
    return length > 0 and names[-length:] == keys[-length:]


def _element_holders(elements: Sequence[Element], key: str, query: exp.Expr | None) -> tuple[list[Element], bool]:
    """Return the elements that may have a field of this name, by their uses, and whether one certainly has it."""
    paths = [[part.name.lower() for part in use.parts] for use in query.find_all(exp.Column)] if query else []
    holders, certain = [], False
    counts = query is not None and query.find(exp.Count) is not None  # which needs nothing of an element
    for element in elements:
        uses = [path[1:] for path in paths if path[0] == element.alias.column.key]
        if all(uses):  # an element that is used whole is assumed to be a plain value
            holders.append(element)
            certain = certain or not (uses or counts) or any(path[0] == key for path in uses)
    return holders, certain
