"""What differs between databases once a statement is parsed: case, built-in schemas and name lookup."""

from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache, lru_cache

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
_TRINO = {"trino", "presto", "athena", "dune"}
_FAMILIES = {"postgres": _POSTGRES, "mysql": _MYSQL, "tsql": _TSQL, "hive": _HIVE, "trino": _TRINO}
_BUILT_IN_SCHEMA = {
    **dict.fromkeys(("postgres", "snowflake", GENERIC), "public"),
    **dict.fromkeys(("hive", "clickhouse"), "default"),
    **dict.fromkeys(("duckdb", "sqlite"), "main"),
    "tsql": "dbo",
}
# Where the database differs from what sqlglot says of it: the case of tables' names, and of columns'.
_CASES = {
    "bigquery": ("exact", "ignored"),
    **dict.fromkeys(("teradata", "dremio", "drill"), ("ignored", "ignored")),
    **dict.fromkeys(_MYSQL, ("exact", "ignored")),
    "druid": ("exact", "exact"),
    GENERIC: ("ignored", "ignored"),  # the database is not known, and one table must not be split
}
_LATERAL_ALIASES = {"snowflake", "redshift", "duckdb", "databricks", "spark", "teradata", "clickhouse", "exasol"}
# The clauses that may use a select item's alias, where that is not all that follow WHERE.
_ALIAS_CLAUSES = {"tsql": {"order"}, "postgres": {"group", "order"}, "trino": {"order"}}
_LATE_CLAUSES = {"group", "having", "qualify", "order"}
_ALIASES_FIRST = {"bigquery": _LATE_CLAUSES, "clickhouse": {"", *_LATE_CLAUSES}, "mysql": {"having"}}
_NILADIC = {"current_user", "session_user", "system_user", "current_schema", "current_catalog", "current_role"}
_NILADIC |= {"localtime", "localtimestamp", "current_path"}
_PSEUDO_COLUMNS = {
    "postgres": {
        "ctid",
        "xmin",
        "xmax",
        "cmin",
        "cmax",
        "tableoid",
        "user",
        "current_user_id",
        "current_aws_account",
        "current_namespace",
    },
    "oracle": {"rownum", "rowid", "sysdate", "systimestamp", "user", "uid", "ora_rowscn", "sessiontimezone"}
    | {"dbtimezone", "ora_invoking_user", "ora_invoking_userid"}
    | {f"versions_{name}" for name in ("startscn", "starttime", "endscn", "endtime", "xid", "operation")},
    "sqlite": {"rowid", "_rowid_"},
    "duckdb": {"rowid"},
    "tsql": {"user", "$action", "$identity", "$rowguid", "identitycol", "rowguidcol"},
    "hive": {"input__file__name", "block__offset__inside__file", "row__id", "grouping__id", "_metadata"},
    "bigquery": {"_partitiontime", "_partitiondate", "_table_suffix", "_file_name"},
    "teradata": {"date", "time", "user", "session", "database", "account", "role", "profile", "td_host"}
    | {"temporal_date", "temporal_timestamp", "until_changed", "until_closed"},
    "clickhouse": {"_part", "_part_index", "_part_offset", "_partition_id", "_shard_num", "_sample_factor", "_table"},
    "snowflake": {f"metadata${name}" for name in ("action", "isupdate", "row_id", "filename", "file_row_number")}
    | {f"metadata${name}" for name in ("file_content_key", "file_last_modified", "start_scan_time")}
    | {"metadata$external_table_partition"},
    "trino": {"$path", "$bucket", "$partition", "$file_size", "$file_modified_time"},
    "mysql": {"utc_date", "utc_time", "utc_timestamp"},
    "exasol": {"rownum", "rowid", "sysdate", "systimestamp", "user", "dbtimezone", "sessiontimezone"},
    GENERIC: {"sysdate", "rownum"},
}


@dataclass(frozen=True, slots=True)
class Rules:
    name: str
    family: str
    parser: Dialect
    table_case: str  # lower or upper: what an unquoted name folds to; ignored; or exact
    column_case: str
    built_in_schema: str | None
    alias_clauses: frozenset[str]  # those that may use a select item's alias; "" is WHERE and the later items
    aliases_first: frozenset[str]  # those in which an alias hides a column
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


@lru_cache(maxsize=20_000)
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
    table_case, column_case = _CASES.get(name, (case, case))
    clauses = {"", *_LATE_CLAUSES} if name in _LATERAL_ALIASES else _ALIAS_CLAUSES.get(family, _LATE_CLAUSES)
    return Rules(
        name=name,
        family=family,
        parser=parser,
        table_case=table_case,
        column_case=column_case,
        built_in_schema=_BUILT_IN_SCHEMA.get(family),
        alias_clauses=frozenset(clauses),
        aliases_first=frozenset(_ALIASES_FIRST.get(family, ())),
        structs=family in {"bigquery", "duckdb", "hive", "trino", "clickhouse"} or name == "redshift",
        pseudo_columns=frozenset(_NILADIC | _PSEUDO_COLUMNS.get(family, set())),
    )
