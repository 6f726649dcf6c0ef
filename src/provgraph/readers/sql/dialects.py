"""What differs between databases once a statement is parsed: case, built-in schemas and name lookup."""

from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache

from sqlglot import exp
from sqlglot.dialects import DIALECT_MODULE_NAMES
from sqlglot.dialects.dialect import Dialect

from provgraph.model.errors import UsageError
from provgraph.model.names import Column

GENERIC = "ansi"
_NOT_SQL = {"dax", "prql", "tableau"}
_ALIASES = {
    "postgresql": "postgres",
    "plpgsql": "postgres",
    "mssql": "tsql",
    "sqlserver": "tsql",
    "t-sql": "tsql",
    "plsql": "oracle",
    "mariadb": "mysql",
    "sparksql": "spark",
}
_POSTGRES = {"postgres", "redshift", "materialize", "risingwave"}
_MYSQL = {"mysql", "singlestore", "doris", "starrocks"}
_TSQL = {"tsql", "fabric"}
_HIVE = {"hive", "spark", "spark2", "databricks"}
_FAMILIES = {"postgres": _POSTGRES, "mysql": _MYSQL, "tsql": _TSQL, "hive": _HIVE}
_BUILT_IN_SCHEMA = {"postgres": "public", "snowflake": "public", "tsql": "dbo", "hive": "default"} | dict.fromkeys(
    ("duckdb", "sqlite"), "main"
)
_LATERAL_ALIASES = {"snowflake", "redshift", "duckdb", "databricks", "spark", "teradata", "clickhouse", "exasol"}
_NILADIC = {"current_user", "session_user", "system_user", "current_schema", "current_catalog", "current_role"}
_PSEUDO_COLUMNS = {
    "postgres": {"ctid", "xmin", "xmax", "cmin", "cmax", "tableoid", "user"},
    "oracle": {"rownum", "rowid", "sysdate", "systimestamp", "user", "uid", "ora_rowscn", "sessiontimezone"},
    "sqlite": {"rowid", "_rowid_"},
    "duckdb": {"rowid"},
    "tsql": {"user", "$action"},
    "hive": {"input__file__name", "block__offset__inside__file", "grouping__id"},
    "bigquery": {"_partitiontime", "_partitiondate", "_table_suffix", "_file_name"},
    "teradata": {"date", "time", "user"},
}


@dataclass(frozen=True, slots=True)
class Rules:
    name: str
    family: str
    parser: Dialect
    table_case: str  # lower or upper: what an unquoted name folds to; ignored; or exact
    column_case: str
    built_in_schema: str | None
    lateral_aliases: bool  # a select item, or WHERE, may use an earlier item's alias
    structs: bool  # `a.b` may be a field of column `a`
    pseudo_columns: frozenset[str]

    def column(self, identifier: exp.Expr) -> Column:
        return _fold(identifier.name, bool(identifier.args.get("quoted")), self.column_case)

    def word(self, text: str) -> Column:
        """A column name that the database makes up, as if it were written without quotes."""
        return _fold(text, False, self.column_case)

    def part(self, identifier: exp.Expr) -> Column:
        """One part of a table's name."""
        return _fold(identifier.name, bool(identifier.args.get("quoted")), self.table_case)


def _fold(text: str, quoted: bool, case: str) -> Column:
    """Unquoted names get a lower-case key in every dialect that folds, so one table can be named by several."""
    if case == "exact":
        return Column(text, text)
    if case == "ignored":
        return Column(text.lower(), text)
    if case == "lower":
        name = text if quoted else text.lower()
        return Column(name, name)
    name = text if quoted else "".join(upper if len(upper := char.upper()) == 1 else char for char in text)
    return Column(name.lower() if name.isupper() else name.upper() if name.islower() else name, name)


def dialect_names() -> list[str]:
    return sorted({GENERIC, *DIALECT_MODULE_NAMES} - _NOT_SQL)


@cache
def rules_for(dialect: str) -> Rules:
    name = _ALIASES.get(dialect.lower(), dialect.lower())
    if name not in dialect_names():
        near = get_close_matches(name, dialect_names(), 1)
        advice = f"Did you mean {near[0]}?" if near else f"Choose one of: {', '.join(dialect_names())}."
        raise UsageError(f"{dialect!r} is not a SQL dialect. {advice}")
    parser = Dialect.get_or_raise("" if name == GENERIC else name)
    family = next((family for family, members in _FAMILIES.items() if name in members), name)
    strategy = parser.normalization_strategy.name
    case = {"LOWERCASE": "lower", "UPPERCASE": "upper", "CASE_SENSITIVE": "exact"}.get(strategy, "ignored")
    if name == "teradata":
        case = "ignored"
    return Rules(
        name=name,
        family=family,
        parser=parser,
        table_case="exact" if name == "bigquery" else case,
        column_case="ignored" if family == "mysql" else case,
        built_in_schema=_BUILT_IN_SCHEMA.get(family),
        lateral_aliases=name in _LATERAL_ALIASES,
        structs=family in {"bigquery", "duckdb", "hive", "trino", "presto", "athena", "clickhouse"},
        pseudo_columns=frozenset(_NILADIC | _PSEUDO_COLUMNS.get(family, set())),
    )
