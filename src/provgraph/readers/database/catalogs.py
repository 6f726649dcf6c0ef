"""Queries each database's system catalog for what SQLAlchemy does not reflect, above all routines and triggers."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import Connection, Inspector, text
from sqlalchemy.exc import OperationalError

Routine = tuple[str, str, str | None]  # its kind, such as routine or trigger; its name; its text unless withheld

_NOT_IN_EXTENSION = (
    "NOT EXISTS (SELECT FROM pg_depend d WHERE d.classid = 'pg_proc'::regclass AND d.objid = p.oid AND d.deptype = 'e')"
)
_ROUTINES = {
    "postgres": f"""
        SELECT 'routine', p.proname || '(' || oidvectortypes(p.proargtypes) || ')', pg_get_functiondef(p.oid)
        FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace JOIN pg_language l ON l.oid = p.prolang
        WHERE n.nspname = :schema AND p.prokind IN ('f', 'p') AND l.lanname NOT IN ('c', 'internal')
          AND {_NOT_IN_EXTENSION}
        UNION ALL
        SELECT 'trigger', c.relname || '.' || t.tgname, pg_get_triggerdef(t.oid)
        FROM pg_trigger t JOIN pg_class c ON c.oid = t.tgrelid JOIN pg_namespace n ON n.oid = c.relnamespace
        WHERE n.nspname = :schema AND NOT t.tgisinternal
        UNION ALL
        SELECT 'rule', c.relname || '.' || r.rulename, pg_get_ruledef(r.oid)
        FROM pg_rewrite r JOIN pg_class c ON c.oid = r.ev_class JOIN pg_namespace n ON n.oid = c.relnamespace
        WHERE n.nspname = :schema AND r.rulename <> '_RETURN'
        UNION ALL
        SELECT 'partition', c.relname, 'CREATE TABLE ' || c.oid::regclass || CASE WHEN c.relispartition
            THEN ' PARTITION OF ' || i.parents || ' ' || pg_get_expr(c.relpartbound, c.oid)
            ELSE ' () INHERITS (' || i.parents || ')' END
        FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace JOIN (
            SELECT inhrelid, string_agg(inhparent::regclass::text, ', ' ORDER BY inhseqno) AS parents
            FROM pg_inherits GROUP BY inhrelid) i ON i.inhrelid = c.oid
        WHERE n.nspname = :schema AND c.relkind IN ('r', 'p', 'f')""",
    "sqlite": "SELECT 'trigger', name, sql FROM sqlite_master WHERE type = 'trigger' AND :schema = 'main'",
    "tsql": """
        SELECT CASE o.type WHEN 'TR' THEN 'trigger' ELSE 'routine' END, o.name, m.definition
        FROM sys.objects o JOIN sys.schemas s ON s.schema_id = o.schema_id
        LEFT JOIN sys.sql_modules m ON m.object_id = o.object_id
        WHERE s.name = :schema AND o.type IN ('P', 'FN', 'IF', 'TF', 'TR') AND o.is_ms_shipped = 0
        UNION ALL
        SELECT 'synonym', y.name,
            'CREATE SYNONYM ' + QUOTENAME(s.name) + '.' + QUOTENAME(y.name) + ' FOR ' + y.base_object_name
        FROM sys.synonyms y JOIN sys.schemas s ON s.schema_id = y.schema_id WHERE s.name = :schema""",
}
_MYSQL_ROUTINES = """
    SELECT routine_type, routine_name FROM information_schema.routines
    WHERE routine_schema = :schema AND routine_type IN ('PROCEDURE', 'FUNCTION')
    UNION ALL SELECT 'TRIGGER', trigger_name FROM information_schema.triggers WHERE trigger_schema = :schema"""
_ORACLE_LINES = """
    SELECT type, name, text FROM all_source
    WHERE owner = :schema AND type IN ('PROCEDURE', 'FUNCTION', 'PACKAGE', 'PACKAGE BODY', 'TRIGGER')
    ORDER BY name, type, line"""
_ORACLE_SYNONYMS = """
    SELECT 'synonym', synonym_name, 'CREATE SYNONYM "' || owner || '"."' || synonym_name || '" FOR '
        || NVL2(table_owner, '"' || table_owner || '".', '') || '"' || table_name || '"'
        || NVL2(db_link, '@' || db_link, '')
    FROM all_synonyms WHERE owner = :schema"""
_POSTGRES_TYPES = """
    SELECT c.relname, a.attname, format_type(a.atttypid, a.atttypmod)
    FROM pg_attribute a JOIN pg_class c ON c.oid = a.attrelid JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE n.nspname = :schema AND a.attnum > 0 AND c.relkind IN ('r', 'p', 'f', 'v', 'm')"""
_POSTGRES_EXTENSIONS = """
    SELECT c.relname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    JOIN pg_depend d ON d.classid = 'pg_class'::regclass AND d.objid = c.oid AND d.deptype = 'e'
    WHERE n.nspname = :schema AND c.relkind = 'v'"""


def _rows(connection: Connection, query: str, schema: str) -> Sequence[Any]:
    return connection.execute(text(query), {"schema": schema}).all()


def routines(connection: Connection, dialect: str, schema: str) -> list[Routine]:
    """Return a schema's routines, triggers, rules, synonyms and partitions, as far as the dialect is supported."""
    if dialect == "mysql":
        return list(_mysql_routines(connection, schema))
    if dialect == "oracle":
        return list(_oracle_routines(connection, schema))
    return [tuple(row) for row in _rows(connection, _ROUTINES[dialect], schema)] if dialect in _ROUTINES else []


def _mysql_routines(connection: Connection, schema: str) -> Iterator[Routine]:
    quoted = connection.dialect.identifier_preparer.quote_identifier
    for kind, name in _rows(connection, _MYSQL_ROUTINES, schema):
        definition = connection.exec_driver_sql(f"SHOW CREATE {kind} {quoted(schema)}.{quoted(name)}").one()[2]
        script = definition and f"DELIMITER //\n{definition}\n//"
        yield ("trigger", name, script) if kind == "TRIGGER" else ("routine", f"{name}.{kind.lower()}", script)


def _oracle_routines(connection: Connection, schema: str) -> Iterator[Routine]:
    """Yield Oracle's synonyms, routines and triggers. A package's specification and body make one file."""
    lines: defaultdict[tuple[str, str], defaultdict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    owner = connection.dialect.denormalize_name(schema)
    yield from map(tuple, _rows(connection, _ORACLE_SYNONYMS, owner))
    for kind, name, line in _rows(connection, _ORACLE_LINES, owner):
        lines["trigger" if kind == "TRIGGER" else "routine", name][kind].append(line or "")
    for (kind, name), units in lines.items():
        yield kind, name, "".join(f"CREATE OR REPLACE {''.join(unit).rstrip()}\n/\n" for unit in units.values())


def column_types(connection: Connection, dialect: str, schema: str) -> dict[tuple[str, str], str]:
    """Return PostgreSQL's own spelling of each column's type, by table and column. SQLAlchemy knows only some."""
    rows = _rows(connection, _POSTGRES_TYPES, schema) if dialect == "postgres" else ()
    return {(table, column): written for table, column, written in rows}


def extension_relations(connection: Connection, dialect: str, schema: str) -> set[str]:
    """Return the views that belong to a PostgreSQL extension, which a harvest leaves out."""
    return {name for (name,) in _rows(connection, _POSTGRES_EXTENSIONS, schema)} if dialect == "postgres" else set()


def sqlite_view_columns(inspector: Inspector, name: str) -> Sequence[Any] | None:
    """Return the columns of a SQLite view, or None if a table that it reads was dropped."""
    try:
        return inspector.get_columns(name)
    except OperationalError:
        return None
