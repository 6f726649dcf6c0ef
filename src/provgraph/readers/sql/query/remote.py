"""Traces constant queries that are sent to another server: OPENQUERY, dblink, EXTERNAL_QUERY and similar.

The tables in such a query are named after the server, as `server.database.schema.table` names them in T-SQL.
"""

import re
from contextlib import suppress

from sqlglot import exp

from provgraph.model.errors import InputError
from provgraph.readers.flow.nodes import Relation
from provgraph.readers.sql import lexer
from provgraph.readers.sql.dialects import rules_for
from provgraph.readers.sql.lexer import Piece
from provgraph.readers.sql.parse.detect_dialect import detect_dialect
from provgraph.readers.sql.parse.statement import parse
from provgraph.readers.sql.query.scopes import Scope

_SAME_NAMES = ("cluster", "clusterallreplicas")  # ClickHouse reads its own table on each of its servers
# The dialects that the server is likely to speak.
_FUNCTIONS = {
    **dict.fromkeys(("openquery", "openrowset", "opendatasource"), ("tsql", "oracle")),
    **dict.fromkeys(("remote", "remotesecure", *_SAME_NAMES), ("clickhouse",)),
    **dict.fromkeys(("dblink", "postgres_query"), ("postgres",)),
    **dict.fromkeys(("external_query", "remote_query"), ("postgres", "mysql")),
    "mysql_query": ("mysql",),
    "sqlite_query": ("sqlite",),
}
_STRINGS = (exp.National, exp.RawString, exp.Heredoc, exp.ByteString)
_QUERY = re.compile(rf"{lexer.GAP}\(*\s*(?:select|with)\b", re.IGNORECASE | re.DOTALL)
_PLAIN_NAME = re.compile(r"[\w.\\-]+")
_SERVER = re.compile(r"(?:^|[;\s])(?:server|data source|dsn|dbname)\s*=\s*([\w.\\-]+)", re.IGNORECASE)


def read(syntax: exp.Expr, scope: Scope) -> Relation | None:
    """Return the rows of a FROM item that reads a constant query, or a table, on a server whose name is a constant."""
    call = _call_in(syntax)
    if call is None:
        return None
    name = call.name.lower()
    server = _server(call)
    query = _query(call, syntax, scope) if server else None
    if query is None:
        return None
    if name not in _SAME_NAMES:
        _qualify_tables(query, server)
    call.set("expressions", [part.copy() for part in server])  # steps show the call, which may hold a password
    return scope.context.trace_query(query, Scope(scope.context, label=syntax.alias or name))


def _call_in(syntax: exp.Expr) -> exp.Expr | None:
    if not isinstance(syntax, exp.Table | exp.Lateral | exp.TableFromRows):
        return None
    call: exp.Expr = syntax.args.get("catalog") or syntax.this  # OPENDATASOURCE(...).database.schema.table
    call = call if isinstance(call, exp.Anonymous) else syntax.this
    if isinstance(call, exp.Anonymous) and call.name.lower() == "table" and call.expressions:
        call = call.expressions[0]
    if isinstance(call, exp.Dot) and call.name.lower() == "query" and call.this.name.lower() == "system":  # Trino
        passed: exp.Expr = call.expression
        return passed
    return (
        call if isinstance(call, exp.Anonymous) and call.name.lower() in _FUNCTIONS and call.expressions[1:] else None
    )


def _query(call: exp.Expr, syntax: exp.Expr, scope: Scope) -> exp.Expr | None:
    name, rules = call.name.lower(), scope.context.rules
    arguments = [part.expression if isinstance(part, exp.Kwarg) else part for part in call.expressions]
    text = next((part.name for part in arguments if _is_string(part) and _QUERY.match(part.name)), "")
    if name == "opendatasource" and isinstance(syntax, exp.Table):
        text = "SELECT * FROM " + ".".join(part.sql(rules.parser) for part in syntax.parts[1:])
    elif not text and (name in _SAME_NAMES or name.startswith("remote") or name == "openrowset"):
        named = arguments[-1:] if name == "openrowset" else arguments[1:3]
        parts = [part.name if part.is_string else part.sql(rules.parser) for part in named]
        text = "SELECT * FROM " + ".".join(parts[:1] if "." in parts[0] else parts)
    return parsed(text, _FUNCTIONS.get(name, ("postgres", "mysql")), call) if text else None


def restore_call(target: exp.Expr) -> None:
    """Turn the target of `INSERT INTO OPENQUERY(...)` back into a call. Its arguments are parsed as a column list."""
    if isinstance(target, exp.Schema) and target.this.name.lower() in _FUNCTIONS and target.find(exp.Literal):
        arguments = [exp.Column(this=part) if isinstance(part, exp.Identifier) else part for part in target.expressions]
        target.replace(exp.Table(this=exp.Anonymous(this=target.this.name, expressions=arguments)))


def _is_string(syntax: exp.Expr) -> bool:
    return syntax.is_string or isinstance(syntax, _STRINGS)


def _server(call: exp.Expr) -> list[exp.Expr]:
    """Return the parts of the server's name. Of a connection string, only the server or the database is taken."""
    function = call.name.lower()
    if function == "query" and call.parent is not None:  # Trino's catalog
        return list(call.parent.this.find_all(exp.Identifier, bfs=False))[:1]
    syntax = call.expressions[function in ("openrowset", "opendatasource")]
    if function in ("openquery", *_SAME_NAMES) and isinstance(syntax, exp.Column):
        return list(syntax.parts)
    text = syntax.name if _is_string(syntax) else ""
    if match := _SERVER.search(text):
        text = match[1]
    text = re.sub(r":\d+\Z", "", text)
    if not _PLAIN_NAME.fullmatch(text):
        return []
    parts = text.split(".") if function == "external_query" else [text]
    return [exp.Identifier(this=part, quoted=False) for part in parts]


def parsed(text: str, dialects: tuple[str, ...], call: exp.Expr) -> exp.Expr | None:
    """Return the query in a string argument of `call`, if it parses in its own dialect or in one of these."""
    piece = Piece(text.strip().rstrip(";"), 1, 0)
    detected = detect_dialect(text)
    for dialect in dict.fromkeys((*dialects, detected) if detected not in dialects else (detected, *dialects)):
        with suppress(InputError):
            if isinstance(tree := parse(piece, rules_for(dialect)).tree, exp.Query):
                for part in tree.walk():  # their own positions are in the string
                    part.meta["start"] = call.meta.get("start", 0)
                return tree
    return None


def _qualify_tables(query: exp.Expr, server: list[exp.Expr]) -> None:
    """Put the server's name in front of each table of the query."""
    ctes = {cte.alias.lower() for cte in query.find_all(exp.CTE)}
    for table in list(query.find_all(exp.Table)):
        is_cte = not table.db and table.name.lower() in ctes
        if (
            not is_cte
            and table.name.lower() != "dual"
            and all(isinstance(part, exp.Identifier) for part in table.parts)
        ):
            first, *rest = (part.copy() for part in (*server, *table.parts))
            table.set("catalog", first if rest[1:] else None)
            table.set("db", rest[0] if rest[1:] else first)
            table.set("this", exp.Dot.build(rest[1:]) if rest[2:] else rest[-1])
