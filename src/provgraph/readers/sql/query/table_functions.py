"""Functions in a FROM clause: UNNEST, explode, FLATTEN, generate_series and those that are not known."""

import re
from collections.abc import Sequence

from sqlglot import exp

from provgraph.model.names import Column
from provgraph.model.secrets import may_take_credentials
from provgraph.readers.flow.nodes import Field, Gap, Item, Node, Relation, blurred, computed, member
from provgraph.readers.sql.query import expressions, json_columns, sources, structs
from provgraph.readers.sql.query.elements import Element
from provgraph.readers.sql.query.methods import as_column
from provgraph.readers.sql.query.scopes import Range, Scope

# Built-in functions whose rows come from their arguments alone, with the names of their columns.
_COLUMNS = {
    "explode": ("col",),
    "explode_outer": ("col",),
    "posexplode": ("pos", "col"),
    "posexplode_outer": ("pos", "col"),
    "flatten": ("seq", "key", "path", "index", "value", "this"),
    "split_to_table": ("seq", "index", "value"),
    "strtok_split_to_table": ("seq", "index", "value"),
    "string_split": ("value",),
    "openjson": ("key", "value", "type"),
    "numbers": ("number",),
    **dict.fromkeys(("st_dump", "st_dumppoints", "st_dumprings", "st_dumpsegments"), ("path", "geom")),
    **dict.fromkeys(("json_each", "jsonb_each", "json_each_text", "jsonb_each_text", "each"), ("key", "value")),
    **{f"{kind}_array_elements{form}": ("value",) for kind in ("json", "jsonb") for form in ("", "_text")},
}
_ONE_COLUMN = {
    "unnest",
    "generate_series",
    "sequence",
    "generate_subscripts",
    "range",
    "regexp_split_to_table",
    "regexp_matches",
    "string_to_table",
    "json_object_keys",
    "jsonb_object_keys",
    "jsonb_path_query",
}
# Columns that these have for some arguments only.
_SOMETIMES = {
    "string_split": ("ordinal",),
    "range": ("id",),
    "generate_series": ("value",),
    "json_each": ("type", "atom", "id", "parent", "fullkey", "path"),
    **dict.fromkeys(("explode", "explode_outer", "posexplode", "posexplode_outer"), ("key", "value")),
}
_AS_WRITTEN = {
    "open_j_s_o_n": "openjson",
    "j_s_o_n_table": "json_table",
    "x_m_l_table": "xmltable",
    "exploding_generate_series": "generate_series",
}
_ALSO_SCALAR = {"range", "sequence", "flatten", "string_split", "numbers"}
_ANY_COLUMNS = re.compile(
    r"(?:jsonb?_to|jsonb?_populate|populate)_record(?:set)?|json_(?:table|tuple|tree)|xml_?table|nodes|inline(?:_outer)?|stack"
    r"|parse_url_tuple|generator|table|variant_explode(?:_outer)?|xmlsequence|openxml"
)


def returns_rows(name: str) -> bool:
    """Whether a call in a select item makes rows."""
    name = _AS_WRITTEN.get(name, name)
    return (name in _COLUMNS or name in _ONE_COLUMN or name == "stack") and name not in _ALSO_SCALAR


def call_in(table: exp.Table, scope: Scope) -> exp.Expr | None:
    """The function, or the array column, that the parser has taken for a table."""
    inner = table.this.expression if isinstance(table.this, exp.Dot) else table.this
    if isinstance(inner, exp.Func) and not isinstance(inner, exp.DynamicIdentifier):
        return inner
    if table.args.get("rows_from"):
        return table
    rules = scope.context.rules
    if rules.partiql_unnest and table.db:  # the array's table has an alias, and the join no real condition
        named = scope.range_named(table.parts[:1])
        condition = table.parent.args.get("on") if table.parent else None
        if named and named.aliased and not (condition and condition.find(exp.Column)):
            return exp.Unnest(expressions=[as_column(table.parts)])
    elif rules.implicit_unnest and table.db and not table.meta.get("quoted_table"):
        first = rules.column(table.parts[0]).key
        ranges = [one for outer in scope.outwards() for one in outer.ranges]
        named = scope.range_named(table.parts[:1])
        if (named and (named.aliased or len(table.parts) == 2)) or any(one.relation.named(first) for one in ranges):
            return exp.Unnest(expressions=[as_column(table.parts)])
    return None


def indexed(syntax: exp.Expr, scope: Scope) -> Range:
    """Redshift's `array AS element AT index`, and `UNPIVOT object AS value AT key`."""
    item = syntax.this if isinstance(syntax, exp.AtIndex) else syntax
    origin = scope.context.origin("unnest", item.unalias(), scope.label)
    value = expressions.evaluate(item.unalias(), scope, origin._replace(role="expression"))
    names = filter(None, (item.args.get("alias"), syntax.expression if item is not syntax else None))
    fields = [Field(scope.context.rules.column(name), value) for name in names]
    return Range((), item.alias, Relation(fields, expressions.deciding([value], origin)))


def range_of(syntax: exp.Expr, scope: Scope) -> Range:
    context, rules = scope.context, scope.context.rules
    alias = syntax.args.get("alias")
    call = (call_in(syntax, scope) if isinstance(syntax, exp.Table) else None) or syntax
    while (inner := _unwrapped(call)) is not None:
        call = inner
        alias = alias or call.args.get("alias")
    name = _name_of(call, scope)
    known = name in _COLUMNS or name in _ONE_COLUMN or bool(_ANY_COLUMNS.fullmatch(name))
    scalar = (
        not known and rules.scalar_functions_in_from and isinstance(call, exp.Func) and type(call) is not exp.Anonymous
    )
    if not (known or scalar):
        context.report(call, f"{name}() is not a known table function, so what it reads is not traced.")
        if name in ("openquery", "openrowset") or may_take_credentials(context.text(call)):
            call.set("expressions", [])  # steps show the tree, and these arguments name no column
    defaults = [_taken_default(one, scope) for one in _declared(call)]
    origin = context.origin("unnest", call, scope.label)
    arguments = call.args.get("rows_from") or (call.expressions if isinstance(call, exp.Unnest) else [call])
    values = [expressions.evaluate(argument, scope, origin._replace(role="expression")) for argument in arguments]
    for value in values:
        value.effect = ""  # an element is no copy of its array
    if name == "flatten" and (structs.is_one(values[0]) or len(list(call.iter_expressions())) > 1):
        values[0].structured = False  # its values may lie at another depth than the fields that are known
    own_name = rules.column(alias.this) if alias is not None and alias.this else rules.word(name)
    listed = (alias.columns if alias is not None else []) or _declared(call)
    columns = sources.column_names(listed, scope) or _row_type_columns(name, call, scope)
    columns = columns or [own_name] * scalar
    if isinstance(call, exp.Unnest) and rules.unnest_spreads_maps and len(columns) > len(values) > 1:
        parts = _map_aware(call, values, len(columns), scope)
    else:
        parts = values
    relation = _relation(name, columns, own_name, parts, scope)
    if name == "stack" and columns:
        cells = zip(columns, stacked(call, len(columns)), strict=True)
        relation.items = [
            Field(column, expressions.evaluate(cell, scope, origin._replace(role="expression")))
            for column, cell in cells
        ]
    relation.items = json_columns.narrowed(name, call, relation.items, origin, scope)
    if any(defaults) and len(defaults) == len(relation.items):
        relation.items = [
            Field(item.column, Node([item.node, default])) if default and isinstance(item, Field) else item
            for item, default in zip(relation.items, defaults, strict=True)
        ]
    counter = call.args.get("offset") or syntax.args.get("ordinality")
    if counter and not (listed and syntax.args.get("ordinality")):
        column = rules.column(counter) if isinstance(counter, exp.Identifier) else rules.word(rules.ordinality_column)
        relation.items = [*relation.items, Field(column, computed(values))]
    relation.rows = expressions.deciding(values, origin)
    element = None
    if rules.unnest_alias_is_value and isinstance(call, exp.Unnest) and len(columns) == len(values) == 1:
        is_open = not structs.fields_of(values[0]) and _may_hold_structs(call.expressions[0], scope)
        element = Element(Field(columns[0], values[0]), is_open)
    return Range((own_name.key,), own_name.name, relation, aliased=True, element=element)


def _row_type_columns(name: str, call: exp.Expr, scope: Scope) -> list[Column]:
    """`jsonb_populate_record(NULL::orders, doc)` has the columns of `orders`, a table or a type."""
    base = call.expressions[0] if "populate_record" in name and call.expressions else None
    if not isinstance(base, exp.Cast):
        return []
    context = scope.context
    table = exp.to_table(context.text(base.to), dialect=context.rules.parser)
    shape = context.tables.shape(context.tables.find(table))
    if shape.complete and shape.columns:
        return list(shape.columns)
    members = context.outer_relation(exp.Schema(this=table), scope)
    return [item.column for item in members.items if isinstance(item, Field)] if members else []


def _may_hold_structs(array: exp.Expr, scope: Scope) -> bool:
    if not isinstance(array, exp.Column):
        return isinstance(array, exp.Dot | exp.Anonymous)
    return all(not kind or "struct" in kind for kind in _types_of(array, scope))


def _map_aware(call: exp.Expr, values: list[Node], width: int, scope: Scope) -> list[Node]:
    """One value for each column of an UNNEST of several arguments, where a map or a struct gives more than one."""
    spread: list[Node] = []
    for argument, value in zip(call.expressions, values, strict=True):
        fields = [field.node for field in structs.fields_of(value)]
        spread += [value] * 2 if _is_map(argument, scope) else fields or [value]
    if len(spread) == width:
        return spread
    scope.context.report(call, "it is not known which argument of UNNEST gives which column. Load the DDL.")
    return [blurred(values)] * width


def _is_map(syntax: exp.Expr, scope: Scope) -> bool:
    if not isinstance(syntax, exp.Column):
        return isinstance(syntax, exp.Map | exp.VarMap | exp.MapFromEntries)
    return any(kind.startswith("map") for kind in _types_of(syntax, scope))


def _types_of(column: exp.Column, scope: Scope) -> list[str]:
    key = scope.context.rules.column(column.this).key
    ranges = (one for own in scope.outwards() for one in own.ranges if column.table.lower() in ("", *one.names))
    return [field.column.type.lower() for one in ranges for field in one.relation.named(key)]


def spread(call: exp.Expr, scope: Scope) -> Sequence[Item]:
    """The columns of a select item without an alias, where it gives several: `inline(x)`, or `explode` of a map."""
    rules = scope.context.rules
    if not rules.generators_spread and not (
        rules.select_unnest_spreads_structs and isinstance(call.this, exp.Column | exp.Struct)
    ):
        return []
    origin = scope.context.origin("expression", call, scope.label)
    if rules.select_unnest_spreads_structs:  # a struct gives columns, and a list gives rows
        value = expressions.evaluate(call.this, scope, origin)
        return structs.fields_of(value) if structs.is_one(value) else []
    value = expressions.evaluate(call, scope, origin)
    if isinstance(call, exp.Inline):
        return structs.fields_of(value) or [Gap("inline()", blurred([value]), lambda column: member(value, column))]
    names = ["pos"] * isinstance(call, exp.Posexplode) + (["key", "value"] if _is_map(call.this, scope) else ["col"])
    return [Field(rules.word(name), value) for name in names]


def stacked(call: exp.Expr, width: int) -> list[exp.Expr]:
    """`stack(rows, values...)` deals its values out to its columns in turn."""
    values = list(call.iter_expressions())[1:]
    return [exp.Tuple(expressions=[part.copy() for part in values[n::width]]) for n in range(width)]


def _unwrapped(call: exp.Expr) -> exp.Expr | None:
    inner: exp.Expr | None = None
    if isinstance(call, exp.Lateral | exp.TableFromRows):
        inner = call.this
    elif isinstance(call, exp.Anonymous) and call.name.upper() == "TABLE" and len(call.expressions) == 1:
        inner = call.expressions[0] if isinstance(call.expressions[0], exp.Func | exp.Dot) else None
    return inner


def _name_of(call: exp.Expr, scope: Scope) -> str:
    if isinstance(call, exp.Unnest | exp.Column | exp.Table):
        return "unnest"
    if isinstance(call, exp.Explode) and scope.context.rules.explode_function:
        return scope.context.rules.explode_function
    if isinstance(call, exp.GenerateSeries) and call.args.get("is_end_exclusive"):
        return "range"
    if isinstance(call, exp.Cast):  # TABLE(CAST(collection AS type))
        return "table"
    name = sources.function_name(call.expression if isinstance(call, exp.Dot) else call)
    return _AS_WRITTEN.get(name, name)


def _declared(call: exp.Expr) -> list[exp.Expr]:
    """The columns that JSON_TABLE, XMLTABLE and OPENJSON list among their arguments."""
    kinds = (exp.JSONColumnDef, exp.OpenJSONColumnDef, exp.ColumnDef)
    parts = call.dfs(prune=lambda part: isinstance(part, exp.DataType | exp.Query))
    return [part for part in parts if isinstance(part, kinds) and part.this]


def _taken_default(column: exp.Expr, scope: Scope) -> Node | None:
    """A default that reads a column feeds its own column alone, so it leaves the call."""
    default = column.find(exp.DefaultColumnConstraint)
    if default is None or default.parent is None or not default.find(exp.Column):
        return None
    value = expressions.evaluate(default.this, scope, scope.context.origin("expression", default.this, scope.label))
    default.parent.pop()
    return value


def _relation(name: str, columns: list[Column], own_name: Column, values: list[Node], scope: Scope) -> Relation:
    rules = scope.context.rules
    value = values[0] if len(values) == 1 else Node(values)
    if name == "unnest" and len(columns) >= len(values) > 1:
        return Relation([Field(column, part) for column, part in zip(columns, [*values, value], strict=False)])
    fields = structs.fields_of(value)
    if len(columns) == len(fields) > 1:
        return Relation([Field(column, field.node) for column, field in zip(columns, fields, strict=True)])
    if fields and (name.startswith("inline") or (name == "unnest" and rules.unnest_spreads_structs)):
        return Relation(fields, unlisted=[Field(column, value) for column in columns])
    if not columns and name in _COLUMNS:
        columns = [rules.word(word) for word in _COLUMNS[name]]
    elif not columns and name in _ONE_COLUMN and not rules.unnest_spreads_structs:
        columns = [rules.word(name) if rules.function_names_column else own_name]
    if not columns and name == "generator":
        return Relation([])
    if not columns:
        return Relation([Gap(f"{name}()", computed([value]), lambda column: member(value, column))])
    sometimes = [Field(rules.word(word), value) for word in _SOMETIMES.get(name, ())]
    return Relation([Field(column, value) for column in columns], unlisted=sometimes if len(columns) < 3 else ())
