"""Parses Databricks' declarative pipelines: flows, change feeds, expectations and the LIVE schema."""

from sqlglot import exp
from sqlglot.tokenizer_core import TokenType

from provgraph.readers.sql.parse import repairs
from provgraph.readers.sql.parse.words import ANY, NAME, Words

_DECLARES = r"CREATE (?:\w+ ){0,3}(?:REFRESH|LIVE|STREAMING|FLOW) |APPLY CHANGES "
_FLOW = rf"CREATE (?:OR \w+ )?(?:{ANY}STREAMING TABLE {ANY})?FLOW {ANY}AS (?=INSERT |AUTO |APPLY )"
_CHANGES = (
    rf"(?:APPLY CHANGES|AUTO CDC) (?:ONCE )?INTO (?P<name>{NAME})FROM (?P<source>{ANY})KEYS (?P<keys>\(\) )"
    rf"(?:WHERE (?P<where>{ANY}))?(?:IGNORE NULL UPDATES )?(?:APPLY AS DELETE WHEN (?P<delete>{ANY}))?"
    rf"(?:APPLY AS TRUNCATE WHEN (?P<truncate>{ANY}))?SEQUENCE BY (?P<order>{ANY})(?:COLUMNS (?P<columns>{ANY}))?"
    r"(?:STORED AS .*|TRACK HISTORY .*)?$"
)


def without_live(words: Words) -> Words:
    """Remove the schema LIVE. In a pipeline, `LIVE.orders` is the pipeline's own `orders`."""
    tokens = words.tokens
    if not words or tokens[0].text.upper() not in ("CREATE", "APPLY") or not words.match(_DECLARES):
        return words
    for index in range(len(tokens) - 2, 0, -1):
        is_schema = tokens[index + 1].token_type is TokenType.DOT and tokens[index - 1].token_type is not TokenType.DOT
        if is_schema and tokens[index].text.upper() == "LIVE":
            words = words.of(words[:index], words[index + 2 :])
    return words


def flow(words: Words) -> exp.Expr | None:
    """Parse a flow or a change feed as an INSERT. A change feed keeps the latest row of each key."""
    if not words.rules.syntax.pipelines:
        return None
    head = words.match(_FLOW)
    words = head.after if head else words
    parts = words.match(_CHANGES)
    if parts is None:
        return repairs.parse(words.without("(?<=INSERT )ONCE |(?<=INTO )ONCE ")) if head else None
    tests: list[Words | str] = []
    for group, joiner in (("where", "AND ("), ("delete", "AND NOT ("), ("truncate", "AND NOT (")):
        tests += (joiner, parts[group], ")") if parts[group] else ()
    insert = ("INSERT INTO", parts["name"], "BY NAME SELECT", parts["columns"].inside() or "*", "FROM", parts["source"])
    latest = (
        "QUALIFY ROW_NUMBER() OVER (PARTITION BY",
        parts["keys"].inside(),
        "ORDER BY",
        parts["order"],
        "DESC) = 1",
    )
    return repairs.parse(words.of(*insert, "WHERE TRUE", *tests, *latest))


def with_expectations(query: exp.Expr, columns: Words) -> exp.Expr:
    """Return the query with a filter for each expectation that drops rows."""
    for item in columns.split():
        if parts := item.match(r"CONSTRAINT \S+ EXPECT (?P<test>\(\) )ON VIOLATION DROP ROW "):
            where = repairs.parse(item.of("SELECT 1 WHERE", parts["test"].inside())).args["where"]
            query = exp.Select(expressions=[exp.Star()], from_=exp.From(this=exp.Subquery(this=query)), where=where)
    return query
