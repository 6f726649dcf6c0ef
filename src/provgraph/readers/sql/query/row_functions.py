"""The built-in functions that return rows, and the columns that they return."""

import re

from sqlglot import exp

from provgraph.readers.sql.query.scopes import Scope

# Built-in functions whose rows come from their arguments alone, with the names of their columns.
COLUMNS = {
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
ONE_COLUMN = {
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
SOMETIMES = {
    "string_split": ("ordinal",),
    "range": ("id",),
    "generate_series": ("value",),
    "json_each": ("type", "atom", "id", "parent", "fullkey", "path"),
    **dict.fromkeys(("explode", "explode_outer", "posexplode", "posexplode_outer"), ("key", "value")),
}
AS_WRITTEN = {
    "open_j_s_o_n": "openjson",
    "j_s_o_n_table": "json_table",
    "x_m_l_table": "xmltable",
    "exploding_generate_series": "generate_series",
}
_ALSO_SCALAR = {"range", "sequence", "flatten", "string_split", "numbers"}
ANY_COLUMNS = re.compile(
    r"(?:jsonb?_to|jsonb?_populate|populate)_record(?:set)?|json_(?:table|tuple|tree)|xml_?table|nodes|inline(?:_outer)?|stack"
    r"|parse_url_tuple|generator|table|variant_explode(?:_outer)?|xmlsequence|openxml"
)


def returns_rows(name: str) -> bool:
    """Return whether a call of this function in a select item produces rows."""
    name = AS_WRITTEN.get(name, name)
    return (name in COLUMNS or name in ONE_COLUMN or name == "stack") and name not in _ALSO_SCALAR


def stacked(call: exp.Expr, width: int) -> list[exp.Expr]:
    """Return the values of each column of `stack(rows, values...)`, which fills its columns in turn."""
    values = list(call.iter_expressions())[1:]
    return [exp.Tuple(expressions=[part.copy() for part in values[n::width]]) for n in range(width)]


def is_map(syntax: exp.Expr, scope: Scope) -> bool:
    """Return whether an expression is a map, by its form or by its column's declared type."""
    if not isinstance(syntax, exp.Column):
        return isinstance(syntax, exp.Map | exp.VarMap | exp.MapFromEntries)
    return any(kind.startswith("map") for kind in types_of(syntax, scope))


def types_of(column: exp.Column, scope: Scope) -> list[str]:
    """Return the declared types, in lower case, of the columns that a name may mean."""
    key = scope.context.rules.column(column.this).key
    ranges = (
        source for outer in scope.outwards() for source in outer.ranges if column.table.lower() in ("", *source.names)
    )
    return [field.column.type.lower() for source in ranges for field in source.relation.named(key)]
