"""The FROM clause: tables, derived tables, table functions and the joins between them."""

from collections.abc import Sequence

from sqlglot import exp

from provgraph.model.names import Column
from provgraph.readers.sql import ctes, expressions, pivots, queries, table_functions
from provgraph.readers.sql.flow import JOINED, Field, Gap, Item, Node, Relation, align, blurred
from provgraph.readers.sql.scopes import Range, Scope

_ROW_GENERATORS = (exp.Explode, exp.Inline, exp.Unnest, exp.ExplodingGenerateSeries)


def add_from(select: exp.Expr, scope: Scope) -> None:
    if clause := select.args.get("from_"):
        add(clause.this, scope)
    _add_attached(select, scope, 0, 0)
    if select.args.get("pivots"):
        _pivot(select.args["pivots"], scope, 0, 0)


def add(syntax: exp.Expr, scope: Scope) -> None:
    """Put one item of a FROM clause, and whatever is joined to it, in scope."""
    first_range, first_item = len(scope.ranges), len(scope.star)
    if isinstance(syntax, exp.Subquery) and _is_bracketed_join(syntax):
        add(syntax.this, scope)
        if syntax.alias:
            relation = Relation(scope.star[first_item:], counted=scope.counted())
            del scope.ranges[first_range:], scope.star[first_item:]
            enter(_aliased(relation, syntax, scope), scope)
    elif isinstance(syntax, exp.Pivot):
        add(syntax.this, scope)
        _pivot([syntax], scope, first_range, first_item)
    else:
        enter(_range(syntax, scope), scope)
    if syntax.args.get("pivots"):
        _pivot(syntax.args["pivots"], scope, first_range, first_item)
    _add_attached(syntax, scope, first_range, first_item)


def enter(one: Range, scope: Scope) -> None:
    scope.ranges.append(one)
    scope.star += one.relation.items
    scope.conditions.append(one.relation.rows)


def _is_bracketed_join(syntax: exp.Subquery) -> bool:
    inner = syntax.this
    return isinstance(inner, exp.Table) or (
        isinstance(inner, exp.Subquery) and (bool(inner.args.get("joins") or inner.alias) or _is_bracketed_join(inner))
    )


def _add_attached(syntax: exp.Expr, scope: Scope, first_range: int, first_item: int) -> None:
    attached = [*(syntax.args.get("laterals") or ()), *(syntax.args.get("joins") or ())]
    if syntax.args.get("laterals") and syntax.args.get("joins"):
        attached.sort(key=lambda part: next((n.meta["start"] for n in part.dfs() if "start" in n.meta), 0))
    for part in attached:
        if isinstance(part, exp.Join):
            if not any(part.args.get(name) for name in ("on", "using", "kind", "side", "method")):
                # After a comma, USING and NATURAL see only what follows it.
                first_range, first_item = len(scope.ranges), len(scope.star)
            _join(part, scope, first_range, first_item)
        else:
            add(part, scope)


def _range(syntax: exp.Expr, scope: Scope) -> Range:
    context = scope.context
    names: tuple[str, ...]
    if (relation := context.outer_relation(syntax, scope)) is not None:
        if syntax.args.get("alias"):
            return _aliased(relation, syntax, scope)
        return Range((syntax.name.lower(),), syntax.name, relation)
    if isinstance(syntax, exp.Table) and table_functions.call_in(syntax, scope) is None:
        if not syntax.db and (cte := scope.ctes.get(ctes.cte_key(syntax.this, scope))) is not None:
            relation, label, names = cte, syntax.name, (context.rules.part(syntax.this).key,)
        elif syntax.name.lower() == "dual" and context.rules.family in ("oracle", "mysql", "snowflake"):
            return Range(("dual",), "dual", Relation([Field(context.rules.word("dummy"), Node())]))
        else:
            table = context.tables.find(syntax)
            if table.contents is None and table.label.startswith(("#", "@")):
                context.report(syntax, f"{table.label} is not created in this file, so its sources are not known.")
                table.contents = Relation([Gap(table.label, Node(), lambda _: Node())])
            relation, label = context.tables.relation(table), table.label
            names = tuple(part.key for part in context.tables.parts_of(syntax))
            if label.startswith(("#", "@")):
                names = (context.rules.part(syntax.this).key,)
        return _aliased(relation, syntax, scope) if syntax.args.get("alias") else Range(names, label, relation)
    label = syntax.alias or "subquery"
    if isinstance(syntax, exp.Subquery):
        relation = queries.query(syntax.this, scope.beside(label))
    elif isinstance(syntax, exp.Values):
        relation = queries.query(syntax, scope.inner(label))
    elif isinstance(syntax, exp.Lateral) and isinstance(syntax.this, exp.Query | exp.Values):
        relation = queries.query(syntax.this, scope.inner(label))
        syntax = syntax if syntax.args.get("alias") else syntax.this
    else:
        return table_functions.range_of(syntax, scope)
    return _aliased(relation, syntax, scope)


def _aliased(relation: Relation, syntax: exp.Expr, scope: Scope) -> Range:
    alias = syntax.args.get("alias")
    if not isinstance(alias, exp.TableAlias):
        return Range((), "the subquery", relation)
    names = (scope.context.rules.part(alias.this).key,) if alias.this else ()
    label = syntax.name if isinstance(syntax, exp.Table) else alias.name
    return Range(names, label, renamed(relation, alias, scope), aliased=True)


def renamed(relation: Relation, alias: exp.Expr, scope: Scope) -> Relation:
    """Applies a list of column aliases, which may be shorter than the relation."""
    names = alias.args.get("columns")
    return with_names(relation, column_names(names, scope), alias, scope) if names else relation


def column_names(names: Sequence[exp.Expr], scope: Scope) -> list[Column]:
    rules = scope.context.rules
    return [rules.column(name if isinstance(name, exp.Identifier | exp.Literal) else name.this) for name in names]


def with_names(relation: Relation, columns: Sequence[Column], syntax: exp.Expr, scope: Scope) -> Relation:
    aligned = align([Field(column, Node()) for column in columns], relation.items, same_width=False)
    items: list[Item] = [Field(name.column, value.node) for name, value in aligned.front]
    if not aligned.left:
        return relation.with_items([*items, *aligned.right])
    if aligned.right:
        label = next(gap.label for gap in relation.gaps)
        scope.context.report(syntax, f"the columns of {label} cannot be matched by position. Load its DDL.")
    else:
        scope.context.report(syntax, f"{len(columns)} names are given for {len(relation.items)} columns.")
    unknown = blurred(item.node for item in aligned.right)
    return relation.with_items(
        [*items, *(Field(name.column, unknown) for name in aligned.left if isinstance(name, Field))]
    )


def _join(join: exp.Join, scope: Scope, first_range: int, first_item: int) -> None:
    context = scope.context
    ranges, items = len(scope.ranges), len(scope.star)
    merged_left = dict(scope.merged)
    if join.kind == "ARRAY":
        for part in (join.this, *join.expressions):
            enter(table_functions.range_of(part, scope), scope)
        return
    add(join.this, scope)
    left = Scope(context, ranges=scope.ranges[first_range:ranges], merged=merged_left if first_range < ranges else {})
    right = Scope(context, ranges=scope.ranges[ranges:])
    right.merged = {key: item for key, item in scope.merged.items() if merged_left.get(key) is not item}
    for clause in ("on", "match_condition"):
        scope.conditions += expressions.conditions(join.args.get(clause), "join", scope)
    names = [name.this if isinstance(name, exp.Column) else name for name in join.args.get("using") or ()]
    if join.method == "NATURAL":
        names = _shared(scope.star[first_item:items], scope.star[items:], join, scope)
    if names:
        _using(join, names, left, right, scope, first_item)
    if join.kind in ("SEMI", "ANTI"):  # the right side only filters
        del scope.ranges[ranges:], scope.star[items:]
    elif not names and not join.args.get("on") and any(one.relation.counted.data for one in right.ranges):
        crossed = Node([scope.counted()])
        crossed.extent = JOINED
        scope.conditions.append(crossed)
    if join.args.get("pivots"):
        _pivot(join.args["pivots"], scope, 0, 0)


def _shared(left: Sequence[Item], right: Sequence[Item], join: exp.Join, scope: Scope) -> list[exp.Expr]:
    if gaps := [item for item in (*left, *right) if isinstance(item, Gap)]:
        labels = " and ".join(gap.label for gap in gaps)
        scope.context.report(join, f"NATURAL JOIN needs the columns of {labels}. Load their DDL.")
        unknown = blurred(item.node for item in (*left, *right))
        scope.conditions.append(expressions.deciding([unknown], scope.context.origin("join", join, scope.label)))
    keys = {item.column.key for item in right if isinstance(item, Field)}
    shared = [item.column for item in left if isinstance(item, Field) and item.column.key in keys]
    return [exp.Identifier(this=column.name, quoted=True) for column in shared]


def _using(join: exp.Join, names: list[exp.Expr], left: Scope, right: Scope, scope: Scope, first_item: int) -> None:
    """The two columns become one, which stands first in `*` and is read from the side that an outer join keeps."""
    context = scope.context
    fields = []
    for name in names:
        use = exp.Column(this=name.copy())
        one, other = left.resolve(use), right.resolve(use)
        column = context.rules.column(name)
        origin = context.origin("join", name if "start" in name.meta else join, scope.label, f"USING ({column.name})")
        scope.conditions.append(expressions.deciding([one, other], origin))
        fields.append(Field(column, {"RIGHT": other, "FULL": Node([one, other])}.get(join.side, one)))
    if join.kind in ("SEMI", "ANTI"):
        return
    keys = frozenset(item.column.key for item in fields)
    scope.merged.update((item.column.key, item) for item in fields)
    scope.star[first_item:] = [
        *fields,
        *(
            item._replace(hidden=item.hidden | keys) if isinstance(item, Gap) else item
            for item in scope.star[first_item:]
            if isinstance(item, Gap) or item.column.key not in keys
        ),
    ]


def _pivot(clauses: Sequence[exp.Pivot], scope: Scope, first_range: int, first_item: int) -> None:
    for clause in clauses:
        source = scope.inner()
        source.ranges, source.star = scope.ranges[first_range:], scope.star[first_item:]
        relation = pivots.turn(clause, source)
        kept = source.ranges[0]
        del scope.ranges[first_range:], scope.star[first_item:]
        enter(
            _aliased(relation, clause, scope) if clause.args.get("alias") else kept._replace(relation=relation), scope
        )


def row_generators(value: exp.Expr, scope: Scope) -> list[Node]:
    """What a select item such as `explode(x)` turns into rows."""
    calls = (
        part
        for part in value.walk(prune=lambda node: isinstance(node, exp.Query | exp.In))
        if isinstance(part, _ROW_GENERATORS) or (isinstance(part, exp.Anonymous) and table_functions.returns_rows(part))
    )
    return [node for call in calls for node in expressions.conditions(call, "unnest", scope)]
