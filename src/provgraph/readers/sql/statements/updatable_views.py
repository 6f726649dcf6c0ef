"""Turns a change that is made through a view into a change of the table behind it."""

from collections.abc import Iterator

from sqlglot import exp

from provgraph.model.lineage import COLUMN_CONTROL, DATA, ROW_CONTROL, Process, ProcessEdge, Reference
from provgraph.model.names import Column, Name
from provgraph.model.schemas import ANY_COLUMN, FILTER, BaseColumn
from provgraph.readers.flow.nodes import Field, Node, Relation, passed_on
from provgraph.readers.sql.query.context import Context
from provgraph.readers.sql.statements.dataset_edges import is_beside, with_dataset_links
from provgraph.readers.sql.table_state import Table
from provgraph.readers.sql.tables import Tables

_NOT_SIMPLE = ("group", "having", "distinct", "qualify")
_MAX_DEPTH = 32  # of views over views


def note_base(view: Table, query: exp.Expr, relation: Relation, context: Context) -> None:
    """Record which table's column each column of a new view is, and which columns choose its rows."""
    tables, select = context.tables, query.unnest()
    simple = isinstance(select, exp.Select) and not any(select.args.get(clause) for clause in _NOT_SIMPLE)
    bases = list(_bases(relation, tables)) if simple and context.rules.updatable_views else []
    tables.define_base(view, tuple(bases))


def _bases(relation: Relation, tables: Tables) -> Iterator[BaseColumn]:
    def base(key: str, source: Name | None) -> Iterator[BaseColumn]:
        table = tables.permanent.get(source.whole()) if source and source.is_table else None
        if table and source and source.column:
            yield BaseColumn(key, table.name.dataset, table.parts, table.columns[source.column])

    for item in relation.items:
        if isinstance(item, Field):
            yield from base(item.column.key, [*passed_on(item.node)][-1].source)
        elif len(relation.gaps) == 1 and item.table and (table := tables.permanent.get(item.table)):
            yield BaseColumn(ANY_COLUMN, table.name.dataset, table.parts, Column("", ""))
    for source in _sources(relation.rows):
        yield from base(FILTER, source)


def _sources(root: Node) -> list[Name]:
    """Return the sources that feed or control a node."""
    nodes = [root]
    seen = {root}
    for node in nodes:
        fresh = [part for part in dict.fromkeys((*node.data, *node.control)) if part not in seen]
        seen.update(fresh)
        nodes += fresh
    return [node.source for node in nodes if node.source]


def note_trigger(table: Table, tables: Tables) -> None:
    """Stop passing changes through a view that has a trigger.

    They become edges into the view, which the trigger reads.
    """
    if table.contents is None and (table.shape or tables.catalog.shape(table.name)).base:
        tables.define_base(table, ())


def changed_views(context: Context, operation: str) -> list[Table]:
    """Return the views that a statement changes, and behind which a table is known."""
    if operation.startswith(("CREATE", "ALTER", "RENAME", "SELECT INTO")):
        return []
    written = dict.fromkeys(write.table for write in context.writes)
    return [table for table in written if table.shape and table.shape.base]


def through_view(process: Process, view: Table, tables: Tables, depth: int = 0) -> Process:
    """Return the process with the table behind the view in the view's place. The view's columns stay references."""
    bases = tables.shape(view).base
    by_key = {base.key: base for base in bases}

    def table_of(base: BaseColumn) -> Table:
        name = Name(tables.namespace, base.table)
        return tables.permanent.setdefault(name, Table(name, base.parts))

    def behind(base: BaseColumn, key: str) -> Name:
        table, column = table_of(base), base.column if base.column.key else view.columns[key]
        table.column(column)
        return table.name.child(column.key)

    ends = [name for edge in process.edges for name in (edge.source, edge.target)] + [r for r, _ in process.references]
    named = dict.fromkeys(name for name in ends if name.whole() == view.name and name.column)
    base_of = {name: by_key.get(name.column or "") or by_key.get(ANY_COLUMN) for name in named}
    written = [base_of[edge.target] for edge in process.edges if edge.target in base_of]
    changed = {table_of(base) for base in written or bases if base and base.key != FILTER}
    if len(changed) != 1 or not all(written) or view in changed:
        return process
    table = changed.pop()
    moved = {name: behind(base, name.column or "") for name, base in base_of.items() if base} | {view.name: table.name}
    edges = [
        edge._replace(source=moved.get(edge.source, edge.source), target=moved.get(edge.target, edge.target))
        for edge in process.edges
        if not is_beside(edge)
    ]
    if process.operation != "INSERT":  # only the view's rows are changed
        columns = [edge.target for edge in edges if edge.kind == DATA and edge.target.whole() == table.name]
        kind = COLUMN_CONTROL if process.operation == "UPDATE" else ROW_CONTROL
        filters = [behind(base, "") for base in bases if base.key == FILTER]
        edges += (
            ProcessEdge(source, to, kind)
            for to in (columns if kind == COLUMN_CONTROL else [table.name])
            for source in filters
        )
    process = process._replace(
        targets=tuple(dict.fromkeys(moved.get(name, name) for name in process.targets)),
        steps=tuple(
            step._replace(writes=tuple(moved.get(name, name) for name in step.writes)) for step in process.steps
        ),
        edges=with_dataset_links(edges),
        references=tuple(
            dict.fromkeys((*process.references, *(Reference(name, process.line) for name in named or [view.name])))
        ),
    )
    deeper = depth < _MAX_DEPTH and tables.shape(table).base
    return through_view(process, table, tables, depth + 1) if deeper else process
