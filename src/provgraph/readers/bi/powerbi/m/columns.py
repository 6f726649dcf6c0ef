"""The table functions that keep, name, make and change columns."""

from collections.abc import Callable
from dataclasses import replace

from provgraph.model.errors import InputError
from provgraph.readers.bi.powerbi.m.calls import LibraryCall
from provgraph.readers.bi.powerbi.m.values import (
    Document,
    Frame,
    Function,
    Items,
    Record,
    Scalar,
    Value,
    constant,
    entries,
    frame_of_rows,
    listed,
    names_in,
    node_of,
    text_of,
)
from provgraph.readers.etl.rows import unknown_fields
from provgraph.readers.flow.nodes import OPAQUE, Node, computed, has_sources


def selected(table: Frame, names: list[str], lenient: bool = False) -> Frame:
    columns = {name: (table.find(name) or constant()) if lenient else table.column(name) for name in names}
    return replace(table, columns=columns, gap=None)


def _select(call: LibraryCall) -> Value:
    if call.argument(1) is None:
        raise InputError("its list of columns is worked out only when it runs")
    return selected(call.table(), names_in(call.argument(1)), lenient=len(call.arguments) > 2)


def _remove(call: LibraryCall) -> Value:
    table, names = call.table(), names_in(call.argument(1))
    call.publication.add_references(
        (node_of(column) for name in names if (column := table.find(name))), call.origin.line
    )
    return table.without(names)


def _rename(call: LibraryCall) -> Value:
    table = call.table()
    pairs = {text_of(entry[0]): text_of(entry[-1]) for entry in entries(call.argument(1))}
    values = {old: table.find(old) if len(call.arguments) > 2 else table.column(old) for old in pairs}
    steps = {old: replace(call, origin=call.origin._replace(text=f"[{old}]")) for old in pairs}
    renamed = {pairs[old]: steps[old].named(pairs[old], value) for old, value in values.items() if value}
    return table.without(pairs).with_columns(renamed)


def _retype(call: LibraryCall) -> Value:
    """Trace a change of types. It is too common to show as a step, but may change a value."""
    table = call.table()
    names = [text_of(entry[0]) for entry in entries(call.argument(1))]
    call.publication.add_references(table.nodes(names), call.origin.line)
    return table.with_columns({name: Scalar(computed(table.nodes([name]))) for name in names})


def _transform(call: LibraryCall) -> Value:
    table, changed = call.table(), {}
    if call.argument(2) is not None:
        raise InputError("it changes all other columns too")
    for entry in entries(call.argument(1)):
        name = text_of(entry[0])
        changed[name] = call.named(name, call.applied(entry[1] if entry[1:] else None, table.column(name)))
    return table.with_columns(changed)


def _add(call: LibraryCall) -> Value:
    table, name = call.table(), text_of(call.argument(1))
    if call.name == "Table.AddIndexColumn":
        return table.with_columns({name: call.computed_column(name, [], table.order)})
    # The function sees one row, whichever rows there are.
    return table.with_columns({name: call.named(name, call.applied(call.argument(2), replace(table, rows=Node())))})


def _duplicate(call: LibraryCall) -> Value:
    table, name = call.table(), text_of(call.argument(2))
    return table.with_columns({name: call.named(name, table.column(text_of(call.argument(1))))})


def _replace(call: LibraryCall) -> Value:
    table = call.table()
    old, new = (
        node_of(argument.call([replace(table, rows=Node())]) if isinstance(argument, Function) else argument)
        for argument in (call.argument(1) or constant(), call.argument(2) or constant())
    )
    names = names_in(call.argument(4))
    return table.with_columns({name: call.computed_column(name, [*table.nodes([name]), new], [old]) for name in names})


def _fill(call: LibraryCall) -> Value:
    """Trace a function that fills values in or replaces errors."""
    table, given = call.table(), call.argument(1)
    names = [text_of(entry[0]) for entry in entries(given)] if "Error" in call.name else names_in(given)
    return table.with_columns({name: call.computed_column(name, table.nodes([name])) for name in names})


def _split(call: LibraryCall) -> Value:
    table, name, parts = call.table(), text_of(call.argument(1)), call.argument(3)
    names = names_in(parts) if isinstance(parts, Items) else [f"{name}.{number}" for number in range(1, 51)]
    return table.without([name]).with_columns({part: call.computed_column(part, table.nodes([name])) for part in names})


def _merge(call: LibraryCall) -> Value:
    table, names, name = call.table(), names_in(call.argument(1)), text_of(call.argument(3))
    return table.without(names).with_columns({name: call.computed_column(name, table.nodes(names))})


def _promote(call: LibraryCall) -> Value:
    table = call.table()
    if table.file is None:
        if any(has_sources(node) for node in table.nodes() if node.extent != OPAQUE):
            raise InputError("its columns are named by data")
        return table
    return replace(frame_of_rows(table.file.read(), table.file), rows=table.rows, file=None)


def _literal(call: LibraryCall) -> Value:
    """Trace rows that are written in the query or made from a list. Any column may hold any of the values."""
    given = call.argument(1 if call.name == "#table" else 0) or constant()
    if call.name == "Table.FromRecords" and [type(entry) for entry in listed(given)] == [Document]:
        given = listed(given)[0]
    if isinstance(given, Document):  # a file of JSON is a list of records
        records = call.as_frame(given)
        if call.name == "Table.FromList":
            return Frame({next(iter(names_in(call.argument(2))), "Column1"): records}, records.rows)
        if call.name == "Table.FromRecords":
            return records
    if isinstance(given, Frame | Document):
        raise InputError("its columns are named by data")
    whole = call.computed_column("", [node_of(given)]).node
    rows = [row for row in listed(given) if isinstance(row, Items | Record)]
    if any(has_sources(node_of(row)) for row in rows):
        raise InputError("its rows are made of other queries' values")
    return Frame(gap=unknown_fields("", whole))


def _column_names(call: LibraryCall) -> Value:
    table = call.table()
    return constant() if table.gap else Items([constant(name) for name in table.columns])


COLUMNS: dict[str, Callable[[LibraryCall], Value]] = {
    "Table.SelectColumns": _select,
    "Table.RemoveColumns": _remove,
    "Table.RenameColumns": _rename,
    "Table.TransformColumnTypes": _retype,
    "Table.TransformColumns": _transform,
    "Table.AddColumn": _add,
    "Table.AddIndexColumn": _add,
    "Table.DuplicateColumn": _duplicate,
    "Table.ReplaceValue": _replace,
    "Table.SplitColumn": _split,
    "Table.CombineColumns": _merge,
    "Table.PromoteHeaders": _promote,
    "Table.ColumnNames": _column_names,
    "Table.Column": lambda call: Scalar(Node(call.table().nodes([text_of(call.argument(1))]), [call.table().rows])),
    "Record.Field": lambda call: call.table().column(text_of(call.argument(1))),
    **dict.fromkeys(("Table.FillDown", "Table.FillUp", "Table.ReplaceErrorValues"), _fill),
    **dict.fromkeys(("#table", "Table.FromRows", "Table.FromList", "Table.FromRecords", "Table.FromColumns"), _literal),
    **{
        f"Table.{name}": LibraryCall.table
        for name in ("Buffer", "StopFolding", "ReorderColumns", "AddKey", "ReplaceKeys", "ReverseRows", "Repeat")
    },
}
