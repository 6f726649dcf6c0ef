"""Built-in table functions that give the rows of the table which they are given, with some columns more."""

from sqlglot import exp

from provgraph.readers.sql import queries, sources
from provgraph.readers.sql.flow import Field, Gap, Item, Node, Relation, blurred, computed
from provgraph.readers.sql.scopes import Range, Scope

_CHANGES = ("_CHANGE_TYPE", "_CHANGE_TIMESTAMP")
_ADDED_COLUMNS = {
    "appends": _CHANGES,
    "changes": (*_CHANGES, "_CHANGE_IS_FOR_UPDATE"),
    "external_object_transform": ("signed_url",),
    "range_sessionize": ("session_range",),
    **dict.fromkeys(("tumble", "hop"), ("window_start", "window_end")),
}
# BigQuery ML passes its input on. Which columns it adds, and which inputs they use, depends on the model.
_APPLY_MODELS = (exp.Predict, exp.GenerateEmbedding, exp.GenerateText, exp.MLTranslate)


def read(syntax: exp.Expr, scope: Scope) -> Relation | None:
    """Return the rows of a FROM item that calls such a function."""
    call = syntax.this if isinstance(syntax, exp.Table) else None
    if scope.context.rules.family != "bigquery" or not isinstance(call, exp.Func):
        return None
    name = sources.function_name(call)
    table = call.expression if isinstance(call, _APPLY_MODELS) else next(call.iter_expressions(), None)
    if not isinstance(table, exp.Subquery | exp.Table) or not (
        name in _ADDED_COLUMNS or isinstance(call, _APPLY_MODELS)
    ):
        return None
    relation, rules = queries.query(table, scope.beside(name)), scope.context.rules
    added: list[Item]
    if name in _ADDED_COLUMNS:
        # The next argument names the column from which sessions or windows are made.
        keys = [
            rules.word(part.name)
            for part in call.expressions[1:2]
            if part.is_string and name not in ("appends", "changes")
        ]
        own = Scope(scope.context, ranges=[Range((), name, relation)])
        value = computed(own.column_of(own.ranges[0], key, call) for key in keys) if keys else Node()
        added = [Field(rules.word(word), value) for word in _ADDED_COLUMNS[name]]
    else:
        inputs = blurred(item.node for item in relation.items)
        added = [Gap(f"the model {call.this.name}", inputs, lambda _: inputs)]
    return relation.with_items([*relation.items, *added])
