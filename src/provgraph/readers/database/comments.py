"""Finds the comments in DDL, which become descriptions.

They are written as COMMENT ON, as COMMENT inside CREATE TABLE, or as SQL Server's extended properties.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from sqlglot import Token, TokenType, exp
from sqlglot.errors import SqlglotError

from provgraph.model.errors import InputError
from provgraph.model.lineage import Reading
from provgraph.model.names import Column, Dataset, Name
from provgraph.model.schemas import Catalog
from provgraph.readers.files.text import decode
from provgraph.readers.registry import Source
from provgraph.readers.sql.dialects import Rules, rules_for
from provgraph.readers.sql.lexer import BATCH_SEPARATORS
from provgraph.readers.sql.tables import Tables

_STRINGS = (
    TokenType.STRING,
    TokenType.NATIONAL_STRING,
    TokenType.HEREDOC_STRING,
    TokenType.BYTE_STRING,
    TokenType.RAW_STRING,
)
_PROPERTY = ("name", "value", "level0type", "level0name", "level1type", "level1name", "level2type", "level2name")
_HINT = re.compile(r"""\bcomment(?:\s+on\s|[\s=]*\w?['"$])""", re.IGNORECASE)
_COMMAND = rf"(?im)\bexec(?:ute)?\s(?=\s*[\w.\[\]]*extendedproperty)|{BATCH_SEPARATORS['go']}|^\\.*"

Comment = tuple[list[exp.Identifier], exp.Identifier | None, str]  # the table's parts, perhaps a column, and the text


def with_comments(reading: Reading, source: Source, catalog: Catalog) -> Reading:
    """Return the reading with its comments as descriptions.

    A script's comments count only for what it defines, as its text may hold variables or be in another language.
    """
    harvest = source.settings.harvest
    if not (harvest or reading.definitions):
        return reading
    text = decode(source.content, source.settings.encoding)
    if not reading.dialect or not _may_have_comments(text):
        return reading
    rules = rules_for(reading.dialect)
    tables = Tables(source.job, rules, source.settings, catalog)
    datasets = {dataset.name: dataset for dataset in reading.datasets}
    by_table: defaultdict[Name, dict[str, tuple[Column, str]]] = defaultdict(dict)
    defined = {
        (definition.dataset, key)
        for definition in reading.definitions
        for key in ("", *(column.key for column in definition.columns))
    }
    try:
        for parts, identifier, comment in _comments(text, rules):
            table = tables.named(
                tables.full_name(exp.Table(**dict(zip(("this", "db", "catalog"), parts[::-1], strict=False))))
            )
            column = rules.column(identifier) if identifier else Column("", "")
            if harvest or (table.name in datasets and (table.name, column.key) in defined):
                datasets.setdefault(table.name, Dataset(table.name, table.parts))
                by_table[table.name][column.key] = (column, comment)
    except (SqlglotError, InputError):
        if harvest:
            reading = replace(reading, notes=(*reading.notes, "Not all of its comments could be read."))
    for name, comments in by_table.items():
        columns = {column.key: column for column in datasets[name].columns}
        columns |= {key: column for key, (column, _) in comments.items() if key and key not in columns}
        descriptions = tuple((key, comments[key][1]) for key in ("", *columns) if key in comments)
        datasets[name] = replace(datasets[name], columns=tuple(columns.values()), descriptions=descriptions)
    return replace(reading, datasets=tuple(datasets.values()))


def _may_have_comments(text: str) -> bool:
    lowered = text.lower()  # a search for plain words is many times quicker than the pattern's
    return "extendedproperty" in lowered or ("comment" in lowered and bool(_HINT.search(text)))


def _comments(text: str, rules: Rules) -> Iterator[Comment]:
    tokens = _tokens(text, rules)
    words = [_word(token) for token in tokens]
    for at, word in enumerate(words):
        if word == "COMMENT" and words[at + 1 : at + 2] == ["ON"]:
            comments = _comment_on(tokens[at + 2 : at + 16], words[at + 2 : at + 16])
        elif word == "CREATE":
            comments = _inline(tokens, words, at)
        elif tokens[at].text.lower() in ("sp_addextendedproperty", "sp_updateextendedproperty"):
            comments = _property(tokens[at + 1 : at + 50])
        else:
            continue
        yield from (comment for comment in comments if comment[2].strip())


def _tokens(text: str, rules: Rules) -> list[Token]:
    """Tokenize a script without EXECUTE and clients' commands, as sqlglot makes one string of all that follows them."""
    text = re.sub(_COMMAND, ";", text)
    return rules.parser.tokenize(text)


def _word(token: Token) -> str:
    return "" if token.token_type in (*_STRINGS, TokenType.IDENTIFIER) else token.text.upper()


def _identifier(token: Token) -> exp.Identifier:
    return exp.Identifier(this=token.text, quoted=not _word(token))


def _name(tokens: Sequence[Token], at: int) -> tuple[list[exp.Identifier], int]:
    """Return the parts of the dotted name at an index, and the index after it."""
    parts = []
    while at < len(tokens):
        parts.append(_identifier(tokens[at]))
        if at + 1 == len(tokens) or tokens[at + 1].token_type != TokenType.DOT:
            break
        at += 2
    return parts, at + 1


def _string(tokens: Sequence[Token], words: Sequence[str], at: int) -> str:
    """Return the string after COMMENT or IS and an optional equals sign, or ""."""
    at += at < len(words) and words[at] == "="
    return tokens[at].text if at < len(tokens) and tokens[at].token_type in _STRINGS else ""


def _comment_on(tokens: Sequence[Token], words: Sequence[str]) -> Iterator[Comment]:
    """Yield the comment of a COMMENT ON statement."""
    at = 1 if words and words[0] in ("MATERIALIZED", "FOREIGN") else 0
    if words[at : at + 1] and words[at] in ("TABLE", "VIEW", "COLUMN"):
        parts, end = _name(tokens, at + 1)
        if words[at] != "COLUMN" or len(parts) > 1:
            column = parts.pop() if words[at] == "COLUMN" else None
            yield parts, column, _string(tokens, words, end + 1)


def _inline(tokens: Sequence[Token], words: Sequence[str], start: int) -> Iterator[Comment]:
    """Yield the comments inside CREATE TABLE or CREATE VIEW."""
    head = words[start : start + 6]
    kind = next((at for at, word in enumerate(head) if word in ("TABLE", "VIEW")), None)
    if kind is None or {"TEMP", "TEMPORARY", "FUNCTION", "PROCEDURE", "TYPE"} & {*head[:kind]}:
        return
    at = start + kind + 1
    parts, at = _name(tokens, at + 3 if words[at : at + 3] == ["IF", "NOT", "EXISTS"] else at)
    depth, column = 0, None
    for here in range(at, len(tokens)):
        word, before = words[here], words[here - 1]
        if word in (";", "CREATE") or (word == "AS" and not depth):
            return
        if depth == 1 and before in ("(", ","):
            is_key = word.split(" ")[0] in ("PRIMARY", "FOREIGN", "UNIQUE", "CONSTRAINT", "KEY", "INDEX", "FULLTEXT")
            column = None if is_key else _identifier(tokens[here])
        elif word == "COMMENT" and (depth == 0 or (depth == 1 and column)):
            yield parts, column if depth else None, _string(tokens, words, here + 1)
        nested = word == "<" and before in ("STRUCT", "ARRAY", "MAP")
        depth += (word == "(" or nested) - (word == ")" or (word == ">" and depth > 1 and _closes_type(words, here)))


def _closes_type(words: Sequence[str], at: int) -> bool:
    """Return whether a `>` closes a type. A comparison would have a value after it."""
    return at + 1 < len(words) and words[at + 1] in (">", ",", ")", "COMMENT", "NOT")


def _property(tokens: Sequence[Token]) -> Iterator[Comment]:
    """Yield the description that sp_addextendedproperty sets. Its arguments are named or positional."""
    values: dict[str, str] = {}
    at = 0
    while at < len(tokens) and len(values) < len(_PROPERTY):
        name = _PROPERTY[len(values)]
        if tokens[at].text == "@" and at + 3 < len(tokens):
            name, at = tokens[at + 1].text.lower(), at + 3
        values[name] = "" if tokens[at].token_type == TokenType.NULL else tokens[at].text
        if at + 1 == len(tokens) or tokens[at + 1].token_type != TokenType.COMMA:
            break
        at += 2
    kinds = [values.get(f"level{level}type", "").upper() for level in range(3)]
    describes = values.get("name", "").lower() in ("ms_description", "description")
    if describes and kinds[1] in ("TABLE", "VIEW") and kinds[2] in ("", "COLUMN"):
        schema, table, column = (exp.Identifier(this=values.get(f"level{n}name", ""), quoted=True) for n in range(3))
        yield [schema, table], column if kinds[2] else None, values.get("value", "")
