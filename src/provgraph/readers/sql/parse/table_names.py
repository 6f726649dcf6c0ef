"""Ways to write a table's name that the parser does not take apart."""

import re

from sqlglot.tokenizer_core import TokenType as T

from provgraph.readers.sql.parse.words import Words

_DOTTED_NAME = re.compile(r"""(?:(?:[^\W\d][\w$]*+|"[^"`\\]+"|`[^"`\\]+`)(?:\.(?=.)|\Z))+""")
_CONSTANT = r"' (?:(?:\|\| )?(?:'|\d+) )*$"
_DECORATOR = re.compile(r"(?:\$(?!__PARTITIONS_SUMMARY__)\w+|@-?\d+(?:--?\d*)?)\Z")
_BEFORE_A_TABLE = {"TABLE", "VIEW", "FROM", "JOIN", "INTO", "OVERWRITE", "EXISTS", "LIKE", "UPDATE", "USING", "TO"}
_SCHEMA_AND_TABLE = re.compile(r"\w+\.(?!(?:[ct]sv|parquet|jsonl?|txt|gz)\b)\w+")
_QUOTED_TOGETHER = re.compile(r"`\w+\.\w+`")


def without_identifier_calls(words: Words) -> Words:
    """`IDENTIFIER('a.b')` and `IDENTIFIER('a' || '.b')` are `a.b`, wherever a name may stand."""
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
    """Return the text of strings that are joined by `||`, by CONCAT or by standing in a row, or else nothing."""
    call = value.match(r"CONCAT (?P<list>\(\) )$")
    parts = list(call["list"].inside().split()) if call else [value]
    if not all(part.match(_CONSTANT) for part in parts):
        return ""
    return "".join(token.text for part in parts for token in part.tokens if token.token_type is not T.DPIPE)


def with_schemas_apart(words: Words) -> Words:
    """Hive's SHOW CREATE TABLE puts a schema and a table in one pair of backticks."""
    tokens = words.tokens
    for index in range(len(tokens) - 1, 0, -1) if _QUOTED_TOGETHER.search(words.piece.text) else ():
        token = tokens[index]
        is_table = token.token_type is T.IDENTIFIER and tokens[index - 1].text.upper() in _BEFORE_A_TABLE
        if is_table and _SCHEMA_AND_TABLE.fullmatch(token.text):
            name = words.of(words[index : index + 1], "`{}`.`{}`".format(*token.text.split(".")))[1:]
            words = words.of(words[:index], name, words[index + 1 :])
    return words


def without_decorators(words: Words) -> Words:
    """In BigQuery, the partition `orders$20240101` and the snapshot `orders@-3600000` are `orders`."""
    for token in words.tokens if "$" in words.piece.text or "@" in words.piece.text else ():
        if token.token_type in (T.IDENTIFIER, T.VAR):
            token.text = _DECORATOR.sub("", token.text) or token.text
    return words
