"""Parses a script into its statements and blocks, with the grammar of its dialect."""

import re

from provgraph.readers.sql.lexer import SqlText
from provgraph.readers.sql.routines.blocks import ScriptStep
from provgraph.readers.sql.routines.syntax.grammar import Grammar
from provgraph.readers.sql.routines.syntax.plpgsql import PlPgSql
from provgraph.readers.sql.routines.syntax.plsql import PlSql
from provgraph.readers.sql.routines.syntax.psm import CompoundStatements
from provgraph.readers.sql.routines.syntax.snowflake import SnowflakeScripting
from provgraph.readers.sql.routines.syntax.tsql import TransactSql

_GRAMMARS: dict[str, type[Grammar]] = {
    "tsql": TransactSql,
    "oracle": PlSql,
    "postgres": PlPgSql,
    "snowflake": SnowflakeScripting,
}
# mysqldump puts views and triggers in comments that the server runs.
_VERSIONED = re.compile(
    r"(?:^|(?<=\*/ ))/\*!\d{5,6} ((?:create|definer|view|trigger|procedure|function|event)\b.{0,1000000}?)\*/",
    re.IGNORECASE | re.DOTALL | re.MULTILINE,
)


def steps_of(source: SqlText) -> list[ScriptStep]:
    """Return a script's steps. It never raises: text that cannot be parsed becomes a `Bad` step."""
    if source.rules.versioned_comments and "/*!" in source.text:
        closed = source.text.rfind("*/") + 2
        source.text = _VERSIONED.sub(r" \1 ", source.text[:closed]) + source.text[closed:]
    return _GRAMMARS.get(source.rules.family, CompoundStatements)(source).script()
