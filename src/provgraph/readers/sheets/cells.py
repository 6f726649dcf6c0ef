"""Interprets one cell of a mapping sheet as names or as a transformation."""

import re
from functools import lru_cache
from typing import NamedTuple

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from provgraph.model.lineage import COPY, Settings
from provgraph.model.names import Name
from provgraph.model.schemas import UNKNOWN, Shape
from provgraph.readers.registry import Source
from provgraph.readers.sql.dialects import GENERIC, rules_for
from provgraph.readers.sql.reader import read_text

MAX_CELL = 20_000  # a longer cell is not parsed as SQL
_QUOTED = r'"(?:[^"]|"")+"|`[^`]+`|\[[^\]]+\]'
_PART = rf"{_QUOTED}|[\w$#][\w$#-]*(?: [\w$#-]+){{0,5}}"
_NAME = re.compile(rf"(?:{_PART})(?:\.(?:{_PART})){{0,4}}")
_LISTED = re.compile(rf"(?:{_QUOTED}|[^,;/+&|\n])+")
_NO_SOURCE = re.compile(
    r"[\W_]*|n\.?/?a\.?|none|null|no source|not (?:applicable|mapped|used)|unmapped|derived|calculated|computed"
    r"|constant|literal|hard[ -]?coded|(?:system|auto|etl)[ -]generated|generated|surrogate key|'[^']*'|[\d.]+"
    r"|sys(?:date|timestamp)|current_(?:date|time|timestamp|user)|(?:get(?:utc)?date|now|newid|uuid|sysdatetime)\(\)",
    re.IGNORECASE,
)
_KEY_MARK = re.compile(r" \((?:[PFBNS]K[,/ ]*)+\)")
# Placeholders that authors write when they do not know the name.
_PLACEHOLDER = re.compile(r"\?+|tb[cd]|todo|unknown|(?:see|refer to|same as|as) (?:\w+ ?){1,4}|multiple|various", re.I)
_DIRECT = re.compile(
    r"(?:direct|straight)(?: (?:copy|move|map|mapping|pull|load))?|copy|as[ -]is|1 ?(?::|to) ?1|one[ -]to[ -]one"
    r"|pass[ -]?through|renamed?|no transformation",
    re.IGNORECASE,
)

Parts = tuple[exp.Identifier, ...]


class ColumnUse(NamedTuple):
    """A column that a transformation uses, with the kind and effect of its edge."""

    parts: Parts
    kind: str
    effect: str


def means_no_source(cell: str) -> bool:
    """Return whether a cell means that there is no source, as blanks, `N/A`, `derived` and constants do."""
    return bool(_NO_SOURCE.fullmatch(cell)) and not cell.startswith("?")


def could_be_name(cell: str) -> bool:
    """Return whether a cell that `means_no_source` could also be a name, such as `derived`, `NA` or `2024`."""
    return means_no_source(cell) and bool(re.fullmatch(r"[^\W_]\w*", cell))


def is_sql_value(cell: str) -> bool:
    """Return whether a cell is a common SQL value, such as NULL or SYSDATE, that is seldom a column's name."""
    return bool(re.fullmatch(r"null|sys(?:date|timestamp)|current_\w+|[01]", cell, re.IGNORECASE))


def stated_effect(transformation: str) -> str:
    """Return `COPY` if a transformation says "direct", "as is" or the like, or else ""."""
    return COPY if _DIRECT.fullmatch(transformation.rstrip(". ")) else ""


def is_query(cell: str) -> bool:
    return bool(re.match(r"\(?\s*(?:select\b.*\bfrom|with\b.*\bas\s*\()", cell, re.IGNORECASE | re.DOTALL))


def names_in(cell: str) -> list[Parts] | None:
    """Return the dotted names that a cell lists, or None if it holds something else.

    In `t.a/b`, both columns belong to `t`.
    """
    names: list[Parts] = []
    if means_no_source(cell):
        return names
    for text in filter(None, map(str.strip, _LISTED.findall(_KEY_MARK.sub("", cell)))):
        if len(text) > 600 or _PLACEHOLDER.fullmatch(text) or not _NAME.fullmatch(text) or " - " in text:
            return None
        parts = tuple(map(_identifier, re.findall(_PART, text)))
        names.append((*names[-1][:-1], *parts) if names and len(parts) == 1 else parts)
    return names


def _identifier(text: str) -> exp.Identifier:
    quoted = text[0] in '"`['
    return exp.Identifier(this=text[1:-1].replace('""', '"') if quoted else text, quoted=quoted)


class _NoCatalog:
    def shape(self, dataset: Name) -> Shape:
        return UNKNOWN


@lru_cache(maxsize=1024)
def uses_in(cell: str, dialect: str | None) -> tuple[ColumnUse, ...] | None:
    """Return the columns that a SQL expression uses, or None if the text is not an expression."""
    if len(cell) > MAX_CELL:
        return None
    for name in [dialect] if dialect else [GENERIC, "tsql"]:
        try:
            parser = rules_for(name).parser
            (tree,) = sqlglot.parse(f"SELECT {cell}", parser)
        except (SqlglotError, ValueError, RecursionError):
            continue
        if not isinstance(tree, exp.Select) or len(tree.expressions) != 1:
            continue
        (value,) = tree.expressions
        others = [key for key, part in tree.args.items() if part and key != "expressions"]
        if others or isinstance(value, exp.Alias) or value.find(exp.Query):
            continue
        columns = [column for column in tree.find_all(exp.Column) if isinstance(column.this, exp.Identifier)]
        written = [tuple(part for part in column.parts if isinstance(part, exp.Identifier)) for column in columns]
        distinct = list(dict.fromkeys(written))
        for column, parts in zip(columns, written, strict=True):  # so that the SQL reader need not know the tables
            column.replace(exp.column(f"c{distinct.index(parts)}", "s"))
        source = Source("cell", b"", Settings(dialect=name))
        reading = read_text(f"SELECT {tree.expressions[0].sql(parser)} AS v FROM s", source, _NoCatalog())
        if reading.status == "success":
            edges = [edge for process in reading.processes for edge in process.edges if edge.source.column]
            return tuple(
                ColumnUse(distinct[int(str(edge.source.column)[1:])], edge.kind, edge.effect) for edge in edges
            )
    return None
