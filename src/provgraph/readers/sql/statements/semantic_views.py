"""Snowflake's semantic views. Each fact, dimension and metric is a column of the view.

A column has its member's name, or `table.name` where several logical tables use that name. Its type holds its section
and its logical table, so that a query in another file can expand `METRICS orders.*`.
"""

from collections import Counter

from sqlglot import exp

from provgraph.model.errors import InputError
from provgraph.model.names import Column
from provgraph.readers.flow.nodes import Field, Node, Origin, Relation
from provgraph.readers.sql.query import expressions, sources
from provgraph.readers.sql.query.origins import origin_of
from provgraph.readers.sql.query.scopes import Range, Scope
from provgraph.readers.sql.statements import table_writes

_Key = tuple[str, str]  # of a logical table and a member. A derived metric has no table


def create(syntax: exp.Create, scope: Scope) -> None:
    """Define a semantic view, with a column for each of its members."""
    context, rules, model = scope.context, scope.context.rules, syntax.expression
    with context.tables.within("view", context.tables.full_name(syntax.this)):
        ranges = [sources.range_of(join.this, scope) for join in model.args["joins"]]
    members = _Members(model.expressions, ranges, scope)
    uses = Counter(name for _, name in members.syntax)
    fields = []
    for (table, name), member in members.syntax.items():
        column = rules.column(member.args["alias"])
        if uses[name] > 1 and table:
            column = Column(f"{table}.{name}", f"{rules.column(member.meta['table']).name}.{column.name}")
        fields.append(Field(column._replace(type=f"{member.meta['section']} {table}"), members.value((table, name))))
    keys = [
        expressions.deciding([members.evaluate(key, rules.column(key.args["table"]).key)], context.origin("join", key))
        for key in model.args["where"].this.expressions
    ]
    rows = Node(control=[*(source.relation.rows for source in ranges), *keys])
    view = context.tables.place(syntax.this, temporary=False, dropped_later=False)
    view.type = "view"
    table_writes.create(
        view, Relation(fields, rows, Node(source.relation.counted for source in ranges)), context, syntax
    )


class _Members:
    """The members of a semantic view. They use each other in any order.

    A member hides a column of its name, except in its own definition.
    """

    def __init__(self, members: list[exp.Expr], ranges: list[Range], scope: Scope) -> None:
        self.context = scope.context
        self.ranges = {source.names[-1]: source for source in ranges}
        self.syntax = {(self._key(member.meta["table"]), self._key(member.args["alias"])): member for member in members}
        self.values: dict[_Key, Node | None] = {}  # None while it is being traced

    def _key(self, name: exp.Expr | None) -> str:
        return self.context.rules.column(name).key if name else ""

    def value(self, key: _Key) -> Node:
        if (known := self.values.get(key)) is not None:
            return known
        member = self.syntax[key]
        if key[0] and key[0] not in self.ranges:
            message = f"{member.meta['table'].name} is not among the TABLES of this semantic view."
            raise InputError(message, self.context.statement.line_of(member))
        self.values[key] = None
        computes = not isinstance(member.this, exp.Column)
        origin = origin_of("expression", member.this, self.context.statement, name=member.alias, computes=computes)
        node = self.values[key] = self.evaluate(member.this, key[0], origin)
        return node

    def evaluate(self, syntax: exp.Expr, table: str, origin: Origin | None = None) -> Node:
        used: dict[str, dict[str, Field]] = {table: {}}
        for use in syntax.find_all(exp.Column):
            key = (self._key(use.args.get("table")) or table, self._key(use.this))
            if not table and not use.table and key not in self.syntax:  # a derived metric needs no qualifiers
                key = next((member for member in self.syntax if member[1] == key[1]), key)
            fields = used.setdefault(key[0] if use.table else table, {})
            if key in self.syntax and self.values.get(key, True) is not None:
                fields[key[1]] = Field(self.context.rules.column(use.this), self.value(key))
        ranges = {name: self._with_members(name, fields) for name, fields in used.items() if name in {"", *self.ranges}}
        local = [ranges.pop(table)] if table in ranges else []
        others = Scope(self.context, ranges=list(ranges.values()), needs_qualifier=True)
        return expressions.evaluate(syntax, Scope(self.context, others, ranges=local), origin)

    def _with_members(self, table: str, members: dict[str, Field]) -> Range:
        source = self.ranges.get(table) or Range((), "the semantic view", Relation([]))
        kept = [item for item in source.relation.items if not (isinstance(item, Field) and item.column.key in members)]
        return source._replace(relation=source.relation.with_items([*members.values(), *kept]))
