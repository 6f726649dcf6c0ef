"""Traces INSERT: by position, list or name, into partitions, directories or several tables, and upserts."""

import re

from sqlglot import exp

from provgraph.model.names import Column
from provgraph.readers.flow.nodes import Field, Gap, Node, Relation, empty_gap
from provgraph.readers.sql.parse.statement import SqlSyntaxError
from provgraph.readers.sql.query import expressions, implicit_keys, sources
from provgraph.readers.sql.query import select as queries
from provgraph.readers.sql.query.column_names import listed_columns, renamed
from provgraph.readers.sql.query.context import Write
from provgraph.readers.sql.query.scopes import Range, Scope
from provgraph.readers.sql.statements import returning, table_writes, targets
from provgraph.readers.sql.table_state import Table

_REPLACING = re.compile(r"replace\b|insert\s+(?:or\s+)?(?:replace|ignore)\b", re.IGNORECASE)


def insert(syntax: exp.Insert, scope: Scope) -> Relation | None:
    """Trace an INSERT, and return the rows that it returns, if any."""
    body = syntax.expression or syntax.args.get("source")
    if not body and not syntax.args.get("default"):
        raise SqlSyntaxError("INSERT has neither VALUES nor a query.", 0)
    return _into(syntax, queries.query(body, scope.beside(scope.label)) if body else None, scope)


def _into(syntax: exp.Expr, relation: Relation | None, scope: Scope) -> Relation | None:
    """Write a relation to an INSERT's target. `relation` is None for DEFAULT VALUES."""
    context = scope.context
    if isinstance(syntax.this, exp.Directory) and relation:
        table_writes.create(context.tables.file(syntax.this.name), relation, context, syntax, replace=False)
        return None
    name = syntax.this.this if isinstance(syntax.this, exp.Schema) else syntax.this
    target = sources.range_of(name, scope)
    table = targets.table_of(target, scope)
    partition = name.args.get("partition") or syntax.args.get("partition")
    write = _matched(syntax, target, partition, relation, scope) if relation else Write(table)
    relation = relation or Relation([])
    write.rows = Node(control=[relation.rows])
    existing = Scope(context, scope.parent, scope.ctes, scope.label, syntax, [target], list(target.relation.items))
    write.rows.control += expressions.conditions(syntax.args.get("where"), "where", existing)  # REPLACE WHERE
    for key in syntax.args.get("using") or ():  # REPLACE USING
        column = context.rules.column(key)
        values = [
            existing.column_of(target, column, key),
            *(new.node for new in Relation(write.fields).named(column.key)),
        ]
        origin = context.origin("conflict", key, scope.label, f"REPLACE USING ({key.name})")
        write.rows.control.append(expressions.deciding(values, origin))
    write.rows.control += _declared_keys(syntax, write, existing)
    if conflict := syntax.args.get("conflict"):
        _upsert(conflict, write, existing)
    if syntax.args.get("overwrite") and not partition:
        table_writes.empty(table, context)
    fields, rows = write.fields, write.rows
    table_writes.store(write, context, relation.counted)
    return returning.returned(syntax, target, fields, [rows], existing)


def _matched(syntax: exp.Expr, target: Range, partition: exp.Expr | None, relation: Relation, scope: Scope) -> Write:
    """Match the inserted values with the target's columns."""
    context = scope.context
    table = targets.table_of(target, scope)
    if syntax.args.get("by_name"):
        return table_writes.by_name(table, relation.items, context, syntax)
    names = syntax.this.expressions if isinstance(syntax.this, exp.Schema) else []
    listed = list(zip(listed_columns(names, scope), names, strict=True))
    if len({column.key for column, _ in listed}) < len(listed):
        context.report(syntax.this, f"the list of columns of {table.label} names a column twice.")
    if not listed and target.table is None:  # through a CTE or a subquery
        listed = [(item.column, syntax.this) for item in target.relation.items if isinstance(item, Field)]
    columns: list[Column | Gap | None] = [targets.column_of(target, *pair, scope)[1] for pair in listed]
    if partition and context.rules.insert_partitions:
        columns = _with_partitions(table, columns, partition, scope)
    if not relation.items and isinstance(syntax.expression, exp.Values):  # `VALUES ()`
        return Write(table)
    return table_writes.placed(table, columns or None, relation.items, context, syntax.this)


def _with_partitions(
    table: Table, columns: list[Column | Gap | None], partition: exp.Expr, scope: Scope
) -> list[Column | Gap | None]:
    """Return the columns that the query fills. A partition with a value takes nothing; the others come last."""
    fixed = targets.listed(table, [part.this for part in partition.expressions if isinstance(part, exp.EQ)], scope)
    dynamic = targets.listed(table, [part for part in partition.expressions if not isinstance(part, exp.EQ)], scope)
    if columns:
        return columns + [column for column in dynamic if column not in columns]
    relation = scope.context.tables.relation(table)
    if relation.gaps or relation.dispute:
        return [empty_gap(table.label).hiding(column.key for column in fixed if column), *dynamic]
    known = [item.column for item in relation.items if isinstance(item, Field)]
    return [*(column for column in known if column not in fixed and column not in dynamic), *dynamic]


def _declared_keys(syntax: exp.Expr, write: Write, existing: Scope) -> list[Node]:
    """Return the conditions of an upsert that leaves its keys to the table's definition."""
    context, conflict = existing.context, syntax.args.get("conflict")
    implied = not conflict.args.get("conflict_keys") if conflict else _REPLACING.match(context.statement.piece.text)
    if not implied or write.table.contents is not None:
        return []
    nodes = []
    for column in implicit_keys.key_columns(
        write.table, conflict.text("constraint") if conflict else "", context.tables
    ):
        if incoming := Relation(write.fields).named(column.key):  # a key that the database fills meets no old row
            origin = context.origin("conflict", syntax.this, existing.label, f"the key {column.name}")
            nodes.append(expressions.deciding([write.table.column(column), *(new.node for new in incoming)], origin))
    return nodes


def _upsert(conflict: exp.OnConflict, write: Write, existing: Scope) -> None:
    """Add the conditions and assignments of ON CONFLICT or ON DUPLICATE KEY to a write."""
    context, (target,) = existing.context, existing.ranges
    incoming = target.relation.with_items(returning.as_row(target.relation, write.fields))
    proposed = existing.parent = Scope(context, existing.parent, ranges=[Range(("excluded",), "excluded", incoming)])
    proposed.needs_qualifier = True
    source = conflict.parent.expression if conflict.parent else None
    if isinstance(source, exp.Values) and source.alias:
        row = renamed(Relation(write.fields), source.args["alias"], existing)
        named = Range((context.rules.part(source.args["alias"].this).key,), source.alias, row)
        proposed.parent = Scope(
            context, proposed.parent, ranges=[named], needs_qualifier=not source.args["alias"].columns
        )
    elif isinstance(source, exp.Select) and conflict.args.get("duplicate"):  # MySQL also sees the query's tables
        query = Scope(context, proposed.parent, existing.ctes)
        sources.add_from(source, query)
        existing.ranges = [target, *query.ranges]
    new_row = Scope(context, ranges=proposed.ranges)
    for key in conflict.args.get("conflict_keys") or ():
        values = [expressions.evaluate(key, existing), expressions.evaluate(key, new_row)]
        text = f"ON CONFLICT ({context.text(key.this if isinstance(key, exp.Ordered) else key)})"
        write.rows.control.append(expressions.deciding(values, context.origin("conflict", key, existing.label, text)))
    write.rows.control += expressions.conditions(conflict.args.get("index_predicate"), "conflict", existing)
    deciders = expressions.conditions(conflict.args.get("where"), "where", existing)
    for _, assigned in targets.assignments(conflict.expressions, [target], existing):
        write.fields.append(Field(assigned.column, Node([assigned.node], deciders)))


def insert_several(syntax: exp.MultitableInserts, scope: Scope) -> None:
    """Trace INSERT ALL, INSERT FIRST, or Hive's several INSERTs after one FROM."""
    source = syntax.args["source"]
    if syntax.args.get("kind"):
        _insert_all(syntax, queries.query(source, scope.beside("subquery")), scope)
        return
    for part in syntax.expressions:  # Hive: `FROM source INSERT ... SELECT ... INSERT ... SELECT ...`
        if not isinstance(part.expression, exp.Select):
            raise SqlSyntaxError("each INSERT after FROM needs a SELECT.", 0)
        select = part.expression.copy()
        select.set("from_", exp.From(this=source.copy()))
        _into(part, queries.query(select, scope.beside(scope.label)), scope)


def _insert_all(syntax: exp.MultitableInserts, relation: Relation, scope: Scope) -> None:
    sources.enter(Range((), "the query", relation), scope)
    first_only = syntax.text("kind").upper() == "FIRST"
    tested: list[Node] = []
    applying: list[Node] = []  # an INTO without its own WHEN comes under the previous one
    for branch in syntax.expressions:
        if branch.expression or branch.args.get("else_"):
            tests = expressions.conditions(branch.expression, "when", scope)
            applying = tests if tests and not first_only else [*tested, *tests]
            tested += tests
        values = branch.this.expression
        items = queries.query(values, scope.inner()).items if values else relation.items
        _into(branch.this, Relation(items, Node(control=[relation.rows, *applying]), relation.counted), scope)
