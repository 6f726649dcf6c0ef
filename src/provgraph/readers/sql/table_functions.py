"""Functions in a FROM clause: UNNEST, explode, FLATTEN, generate_series and those that are not known."""

import re

from sqlglot import exp

from provgraph.model.names import Column
from provgraph.readers.sql import expressions, sources
from provgraph.readers.sql.flow import Field, Gap, Item, Node, Relation, blurred, member, members_of
from provgraph.readers.sql.scopes import Range, Scope

# Built-in functions whose rows come from their arguments alone, with the names of their columns.
_COLUMNS = {
    "explode": ("col",),
    "explode_outer": ("col",),
    "posexplode": ("pos", "col"),
    "posexplode_outer": ("pos", "col"),
    "flatten": ("seq", "key", "path", "index", "value", "this"),
    "split_to_table": ("seq", "index", "value"),
    "string_split": ("value", "ordinal"),
    **dict.fromkeys(("json_each", "jsonb_each", "json_each_text", "jsonb_each_text", "each"), ("key", "value")),
    **{f"{kind}_array_elements{form}": ("value",) for kind in ("json", "jsonb") for form in ("", "_text")},
}
_ONE_COLUMN = {
    "unnest",
    "generate_series",
    "generate_subscripts",
    "range",
    "regexp_split_to_table",
    "regexp_matches",
    "string_to_table",
    "json_object_keys",
    "jsonb_object_keys",
    "jsonb_path_query",
}
_ANY_COLUMNS = re.compile(
    r"jsonb?_(?:to|populate)_record(?:set)?|json_(?:table|tuple|tree)|xmltable|openjson|inline(?:_outer)?|stack"
    r"|parse_url_tuple|generator"
)


def returns_rows(call: exp.Anonymous) -> bool:
    return call.name.lower() in _COLUMNS or call.name.lower() in _ONE_COLUMN


def call_in(table: exp.Table, scope: Scope) -> exp.Expr | None:
    """The function, or the array column, that the parser has taken for a table."""
    inner = table.this.expression if isinstance(table.this, exp.Dot) else table.this
    if isinstance(inner, exp.Func):
        return inner
    rules = scope.context.rules
    nests = rules.family == "bigquery" or rules.name == "redshift"
    if nests and len(table.parts) > 1 and (one := scope.range_named(table.parts[:1])) and one.aliased:
        names = (part.copy() for part in reversed(table.parts))
        return exp.Unnest(expressions=[exp.Column(**dict(zip(("this", "table", "db"), names, strict=False)))])
    return None


def range_of(syntax: exp.Expr, scope: Scope) -> Range:
    context, rules = scope.context, scope.context.rules
    alias = syntax.args.get("alias")
    call = syntax
    if isinstance(syntax, exp.Table):
        call = call_in(syntax, scope) or syntax
    while isinstance(call, exp.Lateral | exp.TableFromRows | exp.Alias):
        call = call.this
        alias = alias or call.args.get("alias")
    if isinstance(alias, exp.Identifier):
        alias = exp.TableAlias(this=alias.copy())
    text = context.text(call)
    name = "unnest" if isinstance(call, exp.Unnest | exp.Column) else text.split("(")[0].split(".")[-1].lower()
    arguments = call.expressions if isinstance(call, exp.Unnest) else [call]
    origin = context.origin("unnest", call, scope.label, text)
    values = [expressions.evaluate(argument, scope, origin._replace(role="expression")) for argument in arguments]
    value = values[0] if len(values) == 1 else Node(values)
    if not (name in _COLUMNS or name in _ONE_COLUMN or _ANY_COLUMNS.fullmatch(name)):
        context.report(call, f"{name}() is not a known table function, so what it reads is not traced.")
    own_name = rules.column(alias.this) if alias is not None and alias.this else rules.word(name)
    columns = sources.column_names(alias.columns, scope) if alias is not None else []
    counter = call.args.get("offset") or syntax.args.get("ordinality")
    items = _items(name, columns, own_name, values, value, scope)
    if counter and not (columns and syntax.args.get("ordinality")):
        column = rules.column(counter) if isinstance(counter, exp.Identifier) else rules.word("ordinality")
        items.append(Field(column, value))
    relation = Relation(items, expressions.deciding(values, origin))
    return Range((own_name.key,), own_name.name, relation)


def _items(
    name: str, columns: list[Column], own_name: Column, values: list[Node], value: Node, scope: Scope
) -> list[Item]:
    rules = scope.context.rules
    items: list[Item]
    if name == "unnest" and len(columns) == len(values) > 1:
        return [Field(column, part) for column, part in zip(columns, values, strict=True)]
    fields = members_of(value)
    if fields and len(columns) == len(fields) > 1:
        return [Field(column, member(value, part)) for column, part in zip(columns, fields, strict=True)]
    if columns:
        items = [Field(column, value) for column in columns]
    elif name in _COLUMNS:
        items = [Field(rules.word(word), value) for word in _COLUMNS[name]]
    elif name in _ONE_COLUMN:
        items = [Field(rules.word(name) if rules.name == "duckdb" else own_name, value)]
    else:
        return [Gap(f"{name}()", blurred([value]), lambda column: member(value, column))]
    if rules.family == "bigquery" and name == "unnest":  # the fields of a struct element are columns too
        if fields:
            items += (Field(column, member(value, column)) for column in fields)
        elif not columns:
            return [Gap("UNNEST", blurred([value]), lambda column: member(value, column))]
    return items
