"""A script's statements and blocks, in order."""

from provgraph.readers.sql.routines.blocks import Step
from provgraph.readers.sql.routines.syntax.grammar import Grammar
from provgraph.readers.sql.routines.syntax.plpgsql import PlPgSql
from provgraph.readers.sql.routines.syntax.plsql import PlSql
from provgraph.readers.sql.routines.syntax.psm import CompoundStatements
from provgraph.readers.sql.routines.syntax.snowflake import SnowflakeScripting
from provgraph.readers.sql.routines.syntax.tsql import TransactSql
from provgraph.readers.sql.splitting import Text

_GRAMMARS: dict[str, type[Grammar]] = {
    "tsql": TransactSql,
    "oracle": PlSql,
    "postgres": PlPgSql,
    "snowflake": SnowflakeScripting,
}


def steps_of(source: Text) -> list[Step]:
    """Never raises: what cannot be read is a `Bad` step among the others."""
    return _GRAMMARS.get(source.rules.family, CompoundStatements)(source).script()
