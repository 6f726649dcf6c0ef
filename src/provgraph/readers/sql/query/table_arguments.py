"""Traces built-in table functions that return the rows of a table argument, with some more columns."""

from sqlglot import exp

from provgraph.readers.flow.nodes import Field, Gap, Item, Node, Relation, blurred, computed
from provgraph.readers.sql.query import remote
from provgraph.readers.sql.query.column_names import function_name, listed_columns
from provgraph.readers.sql.query.scopes import Range, Scope

_CHANGES = ("_CHANGE_TYPE", "_CHANGE_TIMESTAMP")
_ADDED_COLUMNS = {
    "appends": _CHANGES,
    "changes": (*_CHANGES, "_CHANGE_IS_FOR_UPDATE"),
    "external_object_transform": ("signed_url",),
    "gap_fill": (),
    "range_sessionize": ("session_range",),
    **dict.fromkeys(("tumble", "hop"), ("window_start", "window_end")),
}
# BigQuery ML passes its input on. Which columns it adds, and which inputs they use, depends on the model.
_APPLY_MODELS = (exp.Predict, exp.GenerateEmbedding, exp.GenerateText, exp.MLTranslate)


def read(syntax: exp.Expr, scope: Scope) -> Relation | None:
    """Return the rows of a FROM item that calls such a function."""
    call = syntax.this if isinstance(syntax, exp.Table) else None
    if isinstance(call, exp.Anonymous) and call.name.lower() == "crosstab" and call.expressions:
        return _crosstab(call, syntax, scope)
    if not scope.context.rules.table_arguments or not isinstance(call, exp.Func):
        return None
    name = function_name(call)
    table = call.expression if isinstance(call, _APPLY_MODELS) else next(call.iter_expressions(), None)
    if not isinstance(table, exp.Subquery | exp.Table) or not (
        name in _ADDED_COLUMNS or isinstance(call, _APPLY_MODELS)
    ):
        return None
    relation, rules = scope.context.trace_query(table, scope.beside(name)), scope.context.rules
    added: list[Item]
    if name in _ADDED_COLUMNS:
        # The next argument names the column from which sessions or windows are made.
        keys = [
            rules.word(part.name)
            for part in call.expressions[1:2]
            if part.is_string and name not in ("appends", "changes")
        ]
        inner = Scope(scope.context, ranges=[Range((), name, relation)])
        value = computed(inner.column_of(inner.ranges[0], key, call) for key in keys) if keys else Node()
        added = [Field(rules.word(word), value) for word in _ADDED_COLUMNS[name]]
    else:
        model = scope.context.tables.relation(scope.context.tables.find(call.this))
        inputs = blurred(item.node for item in (*relation.items, *model.items))
        added = [Gap(f"the model {call.this.name}", inputs, lambda _: inputs)]
    return relation.with_items([*relation.items, *added])


def _crosstab(call: exp.Expr, syntax: exp.Expr, scope: Scope) -> Relation | None:
    """Trace PostgreSQL's pivot. Its query returns a row's name, further columns, a category and a value."""
    query = remote.parsed(call.expressions[0].name, ("postgres",), call)
    columns = listed_columns(syntax.args["alias"].columns, scope) if syntax.alias else []
    relation = scope.context.trace_query(query, Scope(scope.context, label="crosstab")) if query and columns else None
    if relation is None or relation.gaps or len(relation.items) < 3:
        return None
    *kept, category, value = (item.node for item in relation.items)
    cells = [*kept, *[computed([value], [category])] * len(columns)]
    return Relation(
        [Field(*pair) for pair in zip(columns, cells, strict=False)], Node(control=[relation.rows, kept[0]])
    )
