"""Rewrites that apply to a whole statement, before it is known which grammar reads it."""

import re

from sqlglot.tokenizer_core import TokenType as T

from provgraph.readers.sql.parse import pipelines, semantic
from provgraph.readers.sql.parse.rewrite import ALL_DIALECTS, Rewrite, Stage, replace
from provgraph.readers.sql.parse.words import NAME, Words

_DOTTED_NAME = re.compile(r"""(?:(?:[^\W\d][\w$]*+|"[^"`\\]+"|`[^"`\\]+`)(?:\.(?=.)|\Z))+""")
_CONSTANT = r"' (?:(?:\|\| )?(?:'|\d+) )*$"
_DECORATOR = re.compile(r"(?:\$(?!__PARTITIONS_SUMMARY__)\w+|@-?\d+(?:--?\d*)?)\Z")
_BEFORE_A_TABLE = {"TABLE", "VIEW", "FROM", "JOIN", "INTO", "OVERWRITE", "EXISTS", "LIKE", "UPDATE", "USING", "TO"}
_SCHEMA_AND_TABLE = re.compile(r"\w+\.(?!(?:[ct]sv|parquet|jsonl?|txt|gz)\b)\w+")
_QUOTED_TOGETHER = re.compile(r"`\w+\.\w+`")
_ENDS_FROM = {T.WHERE, T.GROUP_BY, T.ORDER_BY, T.SELECT, T.SET, T.WHEN, T.COMMA}
_NEEDS_NO_ON = {T.CROSS, T.NATURAL, T.ARRAY, T.SEMI, T.ANTI, T.POSITIONAL}
_FEW_JOINS = 4
_without_lock_modifiers = replace(
    rf"LOCK(?:ING)? (?:(?:DATABASE|TABLE|VIEW) )?{NAME}(?:(?:FOR|IN) )?"
    r"(?:ACCESS|READ|WRITE|EXCL(?:USIVE)?|SHARE|CHECKSUM|LOAD COMMITTED) (?:(?:OVERRIDE|MODE|NOWAIT) )*"
)


def _without_identifier_calls(words: Words) -> Words:
    """Rewrite `IDENTIFIER('a.b')` and `IDENTIFIER('a'

    '.b')` as `a.b`, wherever a name may stand.
    """
    tokens = words.tokens
    for index in range(len(tokens) - 4, -1, -1) if "identifier" in words.piece.text.lower() else ():
        if tokens[index].text.upper() != "IDENTIFIER" or tokens[index + 1].token_type is not T.L_PAREN:
            continue
        end = words.group_end(index + 1)
        if _DOTTED_NAME.fullmatch(name := _constant(words[index + 2 : end - 1])):
            parts = words.of(words[index : index + 1], name).tokens[1:]
            for part in parts:
                if part.token_type not in (T.DOT, T.IDENTIFIER):  # a keyword is only a name here
                    part.token_type = T.VAR
            words = words.of(words[:index], Words(parts, words.piece, words.rules), words[end:])
    return words


def _constant(value: Words) -> str:
    """Return the text of strings that are joined by `||`, by CONCAT or by adjacency, or else ""."""
    call = value.match(r"CONCAT (?P<list>\(\) )$")
    parts = list(call["list"].inside().split()) if call else [value]
    if not all(part.match(_CONSTANT) for part in parts):
        return ""
    return "".join(token.text for part in parts for token in part.tokens if token.token_type is not T.DPIPE)


def _with_schemas_apart(words: Words) -> Words:
    """Split a schema and a table that share one pair of backticks, as Hive's SHOW CREATE TABLE writes them."""
    tokens = words.tokens
    for index in range(len(tokens) - 1, 0, -1) if _QUOTED_TOGETHER.search(words.piece.text) else ():
        token = tokens[index]
        is_table = token.token_type is T.IDENTIFIER and tokens[index - 1].text.upper() in _BEFORE_A_TABLE
        if is_table and _SCHEMA_AND_TABLE.fullmatch(token.text):
            name = words.of(words[index : index + 1], "`{}`.`{}`".format(*token.text.split(".")))[1:]
            words = words.of(words[:index], name, words[index + 1 :])
    return words


def _without_decorators(words: Words) -> Words:
    """Rewrite BigQuery's partition `orders$20240101` and snapshot `orders@-3600000` as `orders`."""
    for token in words.tokens if "$" in words.piece.text or "@" in words.piece.text else ():
        if token.token_type in (T.IDENTIFIER, T.VAR):
            token.text = _DECORATOR.sub("", token.text) or token.text
    return words


def _with_cross_joins(words: Words) -> Words:
    """Make CROSS JOINs of joins without a condition.

    sqlglot's time doubles with each, as a later ON may belong to it.
    """
    kinds = [token.token_type for token in words.tokens]
    if kinds.count(T.JOIN) <= _FEW_JOINS or words.rules.syntax.joins_need_condition:
        return words
    bare: list[int] = []
    waiting: list[list[int]] = [[]]  # in each open bracket, the joins that have no condition yet
    for index, kind in enumerate(kinds):
        if kind in (T.L_PAREN, T.L_BRACKET, T.CASE):
            waiting.append([])
        elif kind in (T.R_PAREN, T.R_BRACKET, T.END) and len(waiting) > 1:
            bare += waiting.pop()
        elif kind is T.JOIN and not _NEEDS_NO_ON.intersection(kinds[index - 3 : index]):
            waiting[-1].append(index)
        elif kind in (T.ON, T.USING):
            del waiting[-1][-1:]
        elif kind in _ENDS_FROM:
            bare += waiting[-1]
            waiting[-1] = []
    bare += waiting[0]
    if len(bare) <= _FEW_JOINS:
        return words
    parts: list[Words | str] = []
    copied = 0
    for index in sorted(bare):
        parts += (words[copied : index - (kinds[index - 1] in (T.INNER, T.OUTER))], "CROSS")
        copied = index
    return words.of(*parts, words[copied:])


def _without_locks(words: Words) -> Words:
    """Remove Teradata's LOCKING, before a statement or a view's query."""
    return _without_lock_modifiers(words) if "lock" in words.piece.text.lower() else words


WHOLE_STATEMENT = Stage(
    Rewrite(
        ALL_DIALECTS,
        _with_cross_joins,
        "mysql: SELECT 1 FROM a JOIN b JOIN c JOIN d JOIN e JOIN f JOIN g JOIN h JOIN i JOIN j",
        is_slow=True,
    ),
    Rewrite(
        "hive",
        pipelines.without_live,
        "databricks: CREATE OR REFRESH MATERIALIZED VIEW o AS SELECT a FROM LIVE.t",
        misread="Identifier live",
    ),
    Rewrite("snowflake hive", _without_identifier_calls, "SELECT IDENTIFIER('t.a') FROM t", misread="Literal t.a"),
    Rewrite("hive", _with_schemas_apart, "SELECT a FROM `db.t`", misread="Table db.t"),
    Rewrite(
        "snowflake",
        semantic.with_plain_queries,
        "SELECT * FROM SEMANTIC_VIEW(v DIMENSIONS d METRICS m)",
        misread="SemanticView",
    ),
    Rewrite("bigquery", _without_decorators, "SELECT a FROM `d.t$20240101`", misread="Table t$20240101"),
    Rewrite("teradata", _without_locks, "LOCKING t FOR ACCESS INSERT INTO o SELECT a FROM t"),
)
