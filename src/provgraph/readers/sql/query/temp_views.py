"""Keeps temporary views current. Lineage passes through one, and it shows what its tables hold when it is read."""

from collections.abc import Callable

from sqlglot import exp

from provgraph.model.names import Name
from provgraph.readers.flow.nodes import Relation
from provgraph.readers.sql.query.context import Context
from provgraph.readers.sql.query.scopes import Scope
from provgraph.readers.sql.table_state import Table, View
from provgraph.readers.sql.tables import Tables


def inputs_of(query: exp.Expr, context: Context) -> list[Name]:
    """Return the temporary tables and views that a query reads, at any depth. Each comes after its own inputs."""
    tables = context.tables
    names: dict[Name, None] = {}
    for syntax in query.find_all(exp.Table) if tables.temporary else ():
        if all(isinstance(part, exp.Identifier) for part in syntax.parts) and (table := tables.find_temporary(syntax)):
            names |= dict.fromkeys((*(table.view.inputs if table.view else ()), table.name))
    return list(names)


def follow(table: Table, query: exp.Expr, select: Callable[["Scope"], Relation], scope: "Scope") -> None:
    """Keep the query of a view that has just been filled, so that it can be filled again."""
    context, tables, path = scope.context, scope.context.tables, scope.context.tables.search_path

    def fill() -> None:
        before, tables.search_path = tables.search_path, path
        try:
            table.contents = select(scope.beside(scope.label))
            view.inputs = inputs_of(query, context)
        finally:
            tables.search_path = before

    view = table.view = View(fill, inputs_of(query, context))
    _note_read(view, table, tables)


def freeze_readers(name: Name, tables: Tables) -> None:
    """Stop refreshing the views that read this one, which is being replaced by a view that reads it.

    That is only valid in databases where views keep the definitions that they were made from.
    """
    for table in tables.temporary.values():
        if table.view and name in table.view.inputs:
            table.view = None


def _note_read(view: View, table: Table, tables: Tables) -> None:
    view.seen, view.shown = _state(view, tables), table.contents


def refresh(table: Table, tables: Tables) -> None:
    """Trace the view's query again if what it reads has changed."""
    if table.view is None or table.view.reading:
        return
    if _is_current(table.view, tables):
        table.contents = table.view.shown
        return
    inner = (tables.temporary.get(name) for name in table.view.inputs)
    for stale in (*filter(None, inner), table):  # in this order, so that a long chain needs no recursion
        view = stale.view
        if view is not None and not view.reading and not _is_current(view, tables):
            view.reading = True
            try:
                view.fill()
            finally:
                view.reading = False
            _note_read(view, stale, tables)


def _state(view: View, tables: Tables) -> list[object]:
    return [table and (table.view or table.contents) for table in map(tables.temporary.get, view.inputs)]


def _is_current(view: View, tables: Tables) -> bool:
    """Return whether the view's inputs are unchanged. A view whose table is gone keeps what it showed."""
    now = _state(view, tables)
    return any(contents is None for contents in now) or all(
        contents is seen for contents, seen in zip(now, view.seen, strict=True)
    )
