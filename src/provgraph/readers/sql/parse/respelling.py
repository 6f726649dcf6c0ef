"""Respells words, at any depth, that sqlglot would misread or would take too long over."""

import re
from collections.abc import Set

from sqlglot import exp
from sqlglot.tokenizer_core import Token
from sqlglot.tokenizer_core import TokenType as T

from provgraph.readers.sql.parse.words import Words

_WITHOUT_LAMBDAS = {"postgres", "mysql", "sqlite"}
_AFTER_A_KEY = {T.R_PAREN, T.COMMA, T.ARROW, T.DARROW, T.DCOLON, T.ORDER_BY}
_ENDS_FROM = {T.WHERE, T.GROUP_BY, T.ORDER_BY, T.SELECT, T.SET, T.WHEN, T.COMMA}
_NEEDS_NO_ON = {T.CROSS, T.NATURAL, T.ARRAY, T.SEMI, T.ANTI, T.POSITIONAL}
_TAKES_LAMBDAS = re.compile("transform|apply|filter|reduce|aggregate")
_OPERATOR = re.compile(r"[-+*/<>=~!@#%^&|?]+")
_BEFORE_OPERATOR = re.compile(r"""[\w)\]'"]""")
_SPACED_OUTER_JOIN = re.compile(r"\((?:\s+\+\s*|\+\s+)\)")
_TAKES_A_UNIT = re.compile(r"(?:DATE|TIME|DATETIME|TIMESTAMP)_?(?:ADD|SUB|DIFF|PART|NAME|TRUNC)")
_KEYWORD_ALIAS = re.compile(
    r"\bas\s+(?:as|from|select|where|on|in|when|then|between|using|join|union|having)\s*(?:,|from\b)", re.I
)
_PREFIX_OPERATORS = {
    "postgres": re.compile(r"@-@|@@|\|\|?/|!!|\?[-|]|#(?=\s)|@(?=[\s(-])"),  # `@x` is often a client's parameter
    "duckdb": re.compile("@(?![>@])"),
}
_ENDS_A_VALUE = {T.VAR, T.IDENTIFIER, T.STRING, T.NUMBER, T.R_PAREN, T.R_BRACKET, T.END}
_FEW_JOINS = 4
_MARK = "\0"
_QUALIFIED_CALL = re.compile(r"""\.\s*+[\["`]?[^\W\d]\w*+[\]"`]?\s*+\(""")
_BEFORE_ROWS = {"FROM", "JOIN", "APPLY", "LATERAL", ","}
_SYSTEM = re.compile(r"pg_catalog|information_schema|sys|system|builtin|main|snowflake|safe|net|ml|ai", re.IGNORECASE)
# Functions that take a unit or a format as text, with its position.
_TEXT_ARGUMENTS = {
    "postgres": {"DATE_TRUNC": 0, "DATE_PART": 0},
    "trino": {"DATE_TRUNC": 0, "DATE_ADD": 0, "DATE_DIFF": 0},
    "duckdb": {"DATE_TRUNC": 0, "DATETRUNC": 0, "DATE_DIFF": 0, "DATEDIFF": 0},
    "hive": {"DATE_TRUNC": 0, "TRUNC": 1},
    "tsql": {"FORMAT": 1},
}


def parse(words: Words, unknown: Set[int] = frozenset()) -> exp.Expr:
    """`unknown` has the offsets of the names of functions that are a user's own."""
    text, family = words.piece.text, words.rules.family
    if family == "hive" and "window" in text.lower():
        _name_time_windows(words)
    if "+" in text and _SPACED_OUTER_JOIN.search(text):
        words = _with_join_marks(words)
    if family == "tsql" and "0x" in text.lower():
        for token in words.tokens:  # the parser takes an empty binary for a name
            if token.text.lower() == "0x" and text[token.start] == "0":
                token.token_type, token.text = T.NUMBER, "0"
    has_arrows = "->" in text and family in (*_WITHOUT_LAMBDAS, "duckdb", "ansi")
    if "->" in text and family not in _WITHOUT_LAMBDAS and words.rules.column_case != "exact":
        _spell_parameters_alike(words)
    bracketed = _without_false_lambdas(words) if has_arrows else words
    marked = _with_own_calls(_with_unknown_calls(bracketed), unknown)
    tree = marked.parse()
    if marked is not words:  # steps show what was written
        for part in list(tree.find_all(exp.JSONExtract, exp.Anonymous)):
            if isinstance(part.this, exp.Paren) and isinstance(part.this.unnest(), exp.Column):
                part.set("this", part.this.unnest())
            elif isinstance(part.this, str):
                part.set("this", part.name.removeprefix(_MARK))
            elif isinstance(part.this, exp.Identifier):
                part.this.set("this", part.name.removeprefix(_MARK))
    return tree


def _with_own_calls(words: Words, unknown: Set[int]) -> Words:
    """In FROM, the parser takes a user's `dbo.split(x)` for the built-in function of that name."""
    if not unknown and not _QUALIFIED_CALL.search(words.piece.text):
        return words
    tokens, parser = list(words.tokens), words.rules.parser.parser_class
    for index, token in enumerate(words.tokens[:-1]):
        if tokens[index + 1].token_type is not T.L_PAREN:
            continue
        known = token.text.upper() in parser.FUNCTIONS or token.text.upper() in parser.FUNCTION_PARSERS
        if known and (token.start in unknown or _is_own_table_function(tokens, index)):
            kind = T.IDENTIFIER if token.token_type is T.IDENTIFIER else T.VAR
            tokens[index] = Token(kind, _MARK + token.text, token.line, token.col, token.start, token.end)
    return words if tokens == words.tokens else Words(tokens, words.piece, words.rules)


def _is_own_table_function(tokens: list[Token], index: int) -> bool:
    first = index
    while first > 2 and tokens[first - 1].token_type is T.DOT:
        first -= 2
    is_own = first < index and not any(_SYSTEM.fullmatch(token.text) for token in tokens[first:index:2])
    return is_own and tokens[first - 1].text.upper() in _BEFORE_ROWS


def _with_join_marks(words: Words) -> Words:
    """The parser takes Oracle's `b.k( + )` for a call."""
    kinds = [token.token_type for token in words.tokens]
    for index in reversed(range(len(kinds))):
        if kinds[index : index + 3] == [T.L_PAREN, T.PLUS, T.R_PAREN]:
            words = words.of(words[:index], "(+)", words[index + 3 :])
    return words


def _with_unknown_calls(words: Words) -> Words:
    """The parser makes a constant of a unit or a format that is a column, unless it does not know the function."""
    positions = {} if words.rules.name == "redshift" else _TEXT_ARGUMENTS.get(words.rules.family, {})
    text = words.piece.text.upper()
    if not any(name in text for name in positions) and not (
        ("DATE" in text or "TIME" in text) and _TAKES_A_UNIT.search(text)
    ):
        return words
    tokens = list(words.tokens)
    for index, token in enumerate(words.tokens[:-2]):
        if tokens[index + 1].token_type is not T.L_PAREN or token.token_type is T.IDENTIFIER:
            continue
        name = token.text.upper()
        position = positions.get(name)
        if position is None and not _TAKES_A_UNIT.fullmatch(name):
            continue
        arguments = list(words[index + 2 : words.group_end(index + 1) - 1].split())
        if len(arguments) > 1 and (
            _is_foreign(name, arguments) if position is None else not arguments[position].match("' $")
        ):
            tokens[index] = Token(T.VAR, _MARK + token.text, token.line, token.col, token.start, token.end)
    return words if tokens == words.tokens else Words(tokens, words.piece, words.rules)


def _is_foreign(name: str, arguments: list[Words]) -> bool:
    """Whether a function of dates takes its unit at another place than this dialect's parser expects."""
    if arguments[0].match("' $"):
        return len(arguments) == 3 and arguments[0].rules.family != "bigquery" and arguments[0].strings()[0].isalpha()
    return arguments[0].rules.family == "ansi" and (len(arguments) == 3 or name.endswith(("TRUNC", "PART", "NAME")))


def _without_false_lambdas(words: Words) -> Words:
    """The parser takes `f(doc -> 'key')` for a lambda, which loses the column, but not `f(((doc)) -> 'key')`."""
    kinds = [*(token.token_type for token in words.tokens), T.SEMICOLON, T.SEMICOLON]
    parts: list[Words | str] = []
    done = 0
    for arrow in [index for index, kind in enumerate(kinds) if kind is T.ARROW and index > 2]:
        start = arrow - (3 if kinds[arrow - 1] is T.R_PAREN and kinds[arrow - 3] is T.L_PAREN else 1)
        is_key = kinds[arrow + 1] in (T.STRING, T.NUMBER) and kinds[arrow + 2] in _AFTER_A_KEY
        is_key = is_key and not (kinds[start - 1] is T.COMMA and _TAKES_LAMBDAS.search(_caller(words, start)))
        if kinds[start - 1] in (T.L_PAREN, T.COMMA) and (is_key or words.rules.family in _WITHOUT_LAMBDAS):
            parts += (words[done:start], "((", words[start:arrow], "))")
            done = arrow
    return words.of(*parts, words[done:]) if parts else words


def _spell_parameters_alike(words: Words) -> None:
    """The parser finds the uses of a lambda's parameter only where they are in the same case."""
    spellings: dict[str, str] = {}
    tokens = words.tokens
    for arrow in [index for index, token in enumerate(tokens) if token.token_type is T.ARROW and index]:
        start = arrow - 1
        while start and tokens[arrow - 1].token_type is T.R_PAREN and tokens[start].token_type is not T.L_PAREN:
            start -= 1
        for token in tokens[start:arrow]:
            spellings.setdefault(token.text.lower(), token.text)
    for token in tokens:
        if token.token_type is not T.IDENTIFIER and not token.token_type.name.endswith("STRING"):
            token.text = spellings.get(token.text.lower(), token.text)


def _caller(words: Words, argument: int) -> str:
    """The name of the function that an argument belongs to."""
    depth = 0
    for index in range(argument - 1, 0, -1):
        kind = words.tokens[index].token_type
        depth += (kind is T.R_PAREN) - (kind is T.L_PAREN)
        if depth < 0:
            return words.tokens[index - 1].text.lower()
    return ""


def _name_time_windows(words: Words) -> None:
    """Spark's `window(time, '1 hour')` and `window.start`."""
    for token, following in zip(words.tokens, words.tokens[1:], strict=False):
        if token.token_type is T.WINDOW and following.token_type in (T.L_PAREN, T.DOT):
            token.token_type = T.VAR


def with_keyword_aliases(words: Words) -> Words:
    """After AS, some databases take any keyword for a name."""
    tokens = words.tokens
    if words.rules.family in ("hive", "postgres", "duckdb", "clickhouse") and _KEYWORD_ALIAS.search(words.piece.text):
        for before, token, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
            ends_item = before.token_type is T.ALIAS and after.token_type in (T.COMMA, T.FROM)
            if ends_item and _KEYWORD_ALIAS.match(words.piece.text, before.start):
                token.token_type = T.VAR
    return words


def without_prefix_operators(words: Words) -> Words:
    """PostgreSQL's `@ x`, `|/ x` and their like have the lineage of `-x`. The parser takes `@ x` for a parameter."""
    text, tokens = words.piece.text, words.tokens
    operator = _PREFIX_OPERATORS.get(words.rules.family)
    if operator is None or not operator.search(text):
        return words
    types = words.rules.parser.parser_class.ID_VAR_TOKENS
    for index in range(len(tokens) - 2, 0, -1):
        before, sign = tokens[index - 1], operator.match(text, tokens[index].start)
        touches = before.end + 1 == tokens[index].start and _OPERATOR.match(before.text) and before.text != "="
        if sign and not touches and before.token_type not in _ENDS_A_VALUE and before.token_type not in types:
            end = index + sum(token.start < sign.end() for token in tokens[index : index + 3])
            words = words.of(words[:index], "-", words[end:])
    return words


def without_idle_words(words: Words) -> Words:
    """Drops what the parser refuses and no edge depends on: `ORDER BY x USING >`, `PARSE(x AS t USING 'culture')`."""
    kinds = [*(token.token_type for token in words.tokens), T.SEMICOLON, T.SEMICOLON]
    for index in reversed([index for index, kind in enumerate(kinds) if kind is T.USING]):
        culture = words.rules.family == "tsql" and kinds[index + 1 : index + 3] == [T.STRING, T.R_PAREN]
        if culture or kinds[index + 1] in (T.LT, T.GT):
            words = words.of(words[:index], words[index + 2 :])
    return words


def with_named_operators(words: Words) -> Words:
    """PostgreSQL's extensions define operators of any signs. The parser reads `a <#> b` as `a OPERATOR(<#>) b`."""
    text, tokens = words.piece.text, words.tokens
    parts: list[Words | str] = []
    done = index = 0
    while (index := index + 1) < len(tokens):
        signs = _OPERATOR.match(text, tokens[index].start)
        if not signs or not _BEFORE_OPERATOR.match(text, tokens[index - 1].end):
            continue
        name = re.split(r"--|/\*", signs[0])[0]
        name = name if set(name) & set("~!@#%^&|?") else name.rstrip("+-")  # `a<-1` is `a < -1`
        end = index + sum(token.start < signs.start() + len(name) for token in tokens[index : index + len(name)])
        if end - index > 1 and "".join(token.text for token in tokens[index:end]) == name:
            parts += (words[done:index], "OPERATOR(", words[index:end], ")")
            done, index = end, end - 1
    return words.of(*parts, words[done:]) if parts else words


def with_cross_joins(words: Words) -> Words:
    """The parser's time doubles with each JOIN that lacks ON, as a later ON may be its own. Here none is."""
    kinds = [token.token_type for token in words.tokens]
    if kinds.count(T.JOIN) <= _FEW_JOINS or words.rules.family in ("postgres", "tsql", "oracle", "trino"):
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
    done = 0
    for index in sorted(bare):
        parts += (words[done : index - (kinds[index - 1] in (T.INNER, T.OUTER))], "CROSS")
        done = index
    return words.of(*parts, words[done:])
