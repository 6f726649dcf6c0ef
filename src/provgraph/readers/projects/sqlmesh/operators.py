"""Expands SQLMesh's built-in macros to SQL that has the same lineage."""

import re
from collections.abc import Callable, Sequence

from provgraph.readers.projects.sqlmesh.syntax import items, unquoted

ColumnsOf = Callable[[str], list[str] | None]  # a table's columns as SQL, or None unless all are known

_PARAMETERS = {
    "star": ("relation", "alias", "exclude", "prefix", "suffix"),
    "pivot": ("column", "values", "alias", "agg", "cmp", "prefix", "suffix", "then_value", "else_value"),
    "deduplicate": ("relation", "partition_by", "order_by"),
    "date_spine": ("datepart",),
    "resolve_template": ("template", "mode"),
}


def expansion(name: str, given: Sequence[str], columns_of: ColumnsOf, holds: Callable[[str], bool]) -> str | None:
    """Return the SQL for a call, or None if the macro is not built in or needs what is not known."""
    keywords = [re.fullmatch(r"(\w+)\s*:=\s*(.*)", argument, re.DOTALL) for argument in given]
    plain = [argument for argument, keyword in zip(given, keywords, strict=True) if argument and not keyword]
    named = dict(zip(_PARAMETERS.get(name, ()), plain, strict=False))
    named |= {keyword[1].lower(): keyword[2] for keyword in keywords if keyword}
    match name:
        case "and" | "or":
            return f" {name} ".join(f"({operand})" for operand in plain if operand.lower() != "null") or "TRUE"
        case "generate_surrogate_key" if plain:
            return f"MD5(CONCAT({', '.join(plain)}))"
        case "safe_add" | "safe_sub" if plain:
            total = (" + " if name == "safe_add" else " - ").join(f"COALESCE({operand}, 0)" for operand in plain)
            return f"CASE WHEN {' AND '.join(f'{operand} IS NULL' for operand in plain)} THEN NULL ELSE {total} END"
        case "safe_div" if len(plain) == 2:
            return f"({plain[0]}) / NULLIF({plain[1]}, 0)"
        case "haversine_distance" if plain:
            return f"HAVERSINE_DISTANCE({', '.join(plain)})"
        case "date_spine" if named:
            return f"SELECT CAST(NULL AS DATE) AS date_{unquoted(named.get('datepart', 'day')).lower()}"
        case "deduplicate" if len(named) == 3:
            order = ", ".join(map(unquoted, items(named.get("order_by", ""))))
            window = f"PARTITION BY {', '.join(items(named.get('partition_by', '')))} ORDER BY {order}"
            return f"SELECT * FROM {named.get('relation')} QUALIFY ROW_NUMBER() OVER ({window}) = 1"
        case "resolve_template" if "template" in named and "table" not in named.get("mode", ""):
            return named["template"]
        case "star" if "relation" in named:
            return _star(named, columns_of(named["relation"]))
        case "pivot" if {"column", "values"} <= named.keys():
            return _pivot(named)
        case "union" if plain:
            return _union(plain, columns_of, holds)
    return None


def _renamed(name: str, named: dict[str, str]) -> str:
    return unquoted(named.get("prefix", "")) + name + unquoted(named.get("suffix", ""))


def _star(named: dict[str, str], columns: list[str] | None) -> str | None:
    table = named.get("alias") or named["relation"].rpartition(".")[2]
    excluded = [unquoted(item) for item in items(named.get("exclude") or named.get("except_", ""))]
    if columns is None:
        star = f"{table}.*" + (f" EXCEPT ({', '.join(excluded)})" if excluded else "")
        return None if _renamed("", named) else star
    kept = [column for column in columns if unquoted(column).lower() not in map(str.lower, excluded)]
    return ", ".join(
        f"{table}.{column} AS {column.replace(unquoted(column), _renamed(unquoted(column), named))}" for column in kept
    )


def _pivot(named: dict[str, str]) -> str:
    function, test = unquoted(named.get("agg", "SUM")), unquoted(named.get("cmp", "="))
    outcomes = f"THEN {named.get('then_value', '1')} ELSE {named.get('else_value', '0')} END"
    columns = []
    for value in items(named["values"]):
        alias = _renamed(unquoted(value), named)
        alias = alias if alias.isidentifier() else '"' + alias.replace('"', "") + '"'
        columns.append(f"{function}(CASE WHEN {named['column']} {test} {value} {outcomes}) AS {alias}")
    return ", ".join(columns)


def _union(given: list[str], columns_of: ColumnsOf, holds: Callable[[str], bool]) -> str:
    unites = True if re.fullmatch(r"""(?i)(?!true\Z|false\Z)[\w."`'${}]+""", given[0]) else holds(given.pop(0))
    kind = unquoted(given.pop(0)).upper() if given and given[0].startswith("'") else "ALL"
    tables = given if unites else given[:1]
    known = [columns_of(table) for table in tables]
    if not known or not all(known):
        return f" UNION {kind} BY NAME ".join(f"SELECT * FROM {table}" for table in tables)
    shared = [column for column in known[0] or () if all(column in (other or ()) for other in known)]
    return f" UNION {kind} ".join(f"SELECT {', '.join(shared)} FROM {table}" for table in tables)
