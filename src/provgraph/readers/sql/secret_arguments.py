"""Finds the arguments of SQL calls that hold secrets: a cipher's key, and the value after a secret's name.

A key may also reach its cipher through a variable or a named constant. The text may be a fragment, in any dialect.
Every pattern is bounded or atomic, so the time is linear.
"""

import re
from collections.abc import Iterator

from provgraph.model.secrets import (
    ALGORITHM,
    CIPHER_CALL,
    KEYED_CALL,
    SQL_STATEMENT,
    TAKES_KEY_FIRST,
    is_flag,
    is_harmless,
    suggests_a_secret,
)
from provgraph.readers.sql.dialect_syntax import Syntax
from provgraph.readers.sql.lexer import BLOCK_COMMENT, COMMENT, DOLLAR_TAG, DOUBLE_QUOTED, STRING, line_comments

_MAX_CALL = 2000  # characters
_MAX_HOPS = 4  # from one variable to another
_FLAGS = re.IGNORECASE | re.DOTALL

_GAP = rf"(?>(?:\s++|{BLOCK_COMMENT}|{line_comments(Syntax(hash_comments=True, slash_comments=True))})*)"
_DOLLARS = rf"(?P<tag>{DOLLAR_TAG}).{{0,2000}}?(?P=tag)"
_IN_CALL = re.compile(rf"{STRING}|{DOUBLE_QUOTED}|{COMMENT}|{_DOLLARS}|[(),;]", _FLAGS)
# Before a value: its parameter's name, and conversions such as `decode(`. The argument of a lookup is not the key.
_CONVERSION = (
    r"convert\s*+\(\s*+n?(?:var)?(?:binary|char)(?:\(\w++\))?\s*+,|hashbytes\s*+\(\s*+'\w++'\s*+,"
    r"|(?![\w.]*?(?:setting|secret|guid|_id|json|context|variable))[\w.]*+\s*+\((?:\s*+select\b)?"
)
_LEAD = rf"{_GAP}(?:\w++\s*+=>{_GAP})?(?:(?:{_CONVERSION}){_GAP}){{0,3}}"
# The call may itself be inside a string, where every quote is doubled. So only a pair inside a word is an apostrophe.
_MAYBE_NESTED_STRING = r"'(?>(?:[^']|(?<=[^'\s])''(?=\w))*)'"
_STRING = rf"(?:[nebxr]|n?q|rb|br)?(?P<literal>{_MAYBE_NESTED_STRING}|{DOUBLE_QUOTED}|{_DOLLARS})"
_LITERAL = re.compile(_LEAD + _STRING, _FLAGS)
_JOINED = re.compile(rf"{_GAP}(?:\|\||\+){_GAP}{_STRING}", _FLAGS)
_BARE = re.compile(rf"""{_LEAD}(?P<value>"?(?P<word>\w[\w+/=!@#%^&*-]*+)"?)(?=\s*+(?:[,);]|::|as\b|$))""", _FLAGS)
_VARIABLE = re.compile(  # also one that is put between quotes in dynamic SQL
    rf"(?:{_LEAD}|\s*+n?'''\s*+(?:\|\||\+)\s*+)(?:getvariable\('|[$:]|(?>(?:\w++\.)*))(?P<name>@?[^\W\d]\w*+)(?!\s*+\()",
    _FLAGS,
)
_DECLARED = re.compile(r"\b(?:into|table|view|exists|function|procedure|references)\s++[\w.\"`\[\]]*+\Z", _FLAGS)
_ASSIGNS = re.compile(
    r"(?:\s++(?:as\s++|constant\s++|in\s++)?(?!default\b)\w++(?:\s++varying)?\s*+(?:\([\w ,]*+\))?"
    r"(?:\s*+not\s++null)?)?\s*+(?:(?P<sure>:=|default\b)|=(?!>))",
    _FLAGS,
)
_OPENS_ASSIGNMENT = re.compile(r"(?:;|\b(?:set|let|declare|variable|begin|then|select))\s*\Z", _FLAGS)
_ITEM = re.compile(r"\b(?:select|with)\b|,", _FLAGS)
_ALIASED = re.compile(
    r"(?>(?:::\w++|\s++as\s++\w++(?:\(\w++\))?\s*+\)|\s*+,\s*+'?\w++'?\s*+\)|\s*+\))*)"
    r"\s*+(?:(?:as|into)\s++)?[\"`\[]?",
    _FLAGS,
)
_COLUMNS_FIRST = re.compile(r"\((?P<names>[\w\s,]{1,500}+)\)\s*+as\s*+\(\s*+(?:select\b|values\s*+\()", _FLAGS)
_COLUMNS_LAST = re.compile(
    r"values\s*+\((?=[^;]{1,500}?\)\s*+\)\s*+(?:as\s++)?\w++\s*+\((?P<names>[\w\s,]++)\))", _FLAGS
)


def secret_arguments(text: str) -> set[int]:
    """Return the offsets of the literals that are a cipher's key, or follow a secret's name in a list of pairs.

    >>> secret_arguments("hmac(x, 'k', 'sha256')"), secret_arguments("map('user', 'me', 'password', 'k1')")
    ({8}, {30})
    """
    starts: set[int] = set()
    position, has_cipher = 0, False
    for call in KEYED_CALL.finditer(text):
        if call.start() < position:
            continue
        offsets, is_closed = _argument_offsets(text, call.end())
        position = position if is_closed else call.end() + _MAX_CALL // 10  # calls that never close stay cheap
        name, has_cipher = "", has_cipher or bool(call["cipher"])
        for number, offset in enumerate(offsets):
            literal = literal_at(text, offset)
            value = _content(literal) if literal else ""
            if call["cipher"] and (parts := list(_key_parts(literal))):
                starts.update(parts)
                if number:  # the first may be the data
                    break
            elif literal and number % 2 and suggests_a_secret(name) and not is_harmless(value):
                starts.add(literal.start("literal"))
            name = value
    for literal in _indirect_keys(text) if has_cipher else ():
        if not is_flag(_content(literal)) and not SQL_STATEMENT.match(_content(literal)):
            starts.update(_key_parts(literal))
    return starts


def _argument_offsets(text: str, start: int) -> tuple[list[int], bool]:
    """Return where each argument of a call starts, and whether the call is closed."""
    offsets, depth = [start], 0
    for token in _IN_CALL.finditer(text, start, start + _MAX_CALL):
        depth += (token[0] == "(") - (token[0] == ")")
        if depth < 0:
            return offsets, True
        if depth == 0 and token[0] in ",;":
            offsets.append(token.end())
    return offsets, False


def literal_at(text: str, offset: int) -> re.Match[str] | None:
    """Return the match of the literal at an offset, after any conversions. Its group `literal` has the quotes."""
    return _LITERAL.match(text, offset, offset + _MAX_CALL)


def _content(literal: re.Match[str]) -> str:
    width = len(literal["tag"] or "'")
    return literal["literal"][width:-width].strip()


def _key_parts(literal: re.Match[str] | None) -> Iterator[int]:
    """Yield where a literal opens, and those that are joined to it, unless it names an algorithm."""
    if literal and not ALGORITHM.fullmatch(_content(literal)):
        while literal:
            yield literal.start("literal")
            literal = _JOINED.match(literal.string, literal.end(), literal.end() + _MAX_CALL)


def _indirect_keys(text: str) -> Iterator[re.Match[str]]:
    """Yield the literals that reach a cipher as its key through a name.

    >>> [_content(key) for key in _indirect_keys("SET @a = 'x', @k = 'y'; SELECT aes_encrypt(@a, @k)")]
    ['y']
    """
    return filter(None, (literal_at(text, offset) for offset in _assigned(text, list(_key_arguments(text)))))


def bare_keys(text: str) -> Iterator[re.Match[str]]:
    """Yield each unquoted `word` in a key's position. With any double quotes, it is the group `value`."""
    arguments = list(_key_arguments(text))
    offsets = sorted({*arguments, *_assigned(text, arguments)})
    return filter(None, (_BARE.match(text, offset, offset + _MAX_CALL) for offset in offsets))


def _key_arguments(text: str) -> Iterator[int]:
    position = 0
    for call in CIPHER_CALL.finditer(text):
        before = text[max(call.start() - 100, 0) : call.start()]
        if call.start() < position or _DECLARED.search(before):  # a table may be named like a cipher
            continue
        offsets, is_closed = _argument_offsets(text, call.end())
        position = position if is_closed else call.end() + _MAX_CALL // 10  # calls that never close stay cheap
        first = literal_at(text, offsets[0])
        if TAKES_KEY_FIRST.search(before[-20:] + call[0]):
            yield offsets[0]
        else:  # after the data, which may follow an algorithm
            yield from offsets[2 if first and ALGORITHM.fullmatch(_content(first)) else 1 :]


def _assigned(text: str, offsets: list[int]) -> Iterator[int]:
    """Yield the offsets of the values that are assigned to the names at these offsets."""
    seen: set[str] = set()
    for _ in range(_MAX_HOPS):
        variables = (_VARIABLE.match(text, at, at + _MAX_CALL) for at in offsets if not _is_constant(text, at))
        names = {match["name"].lower() for match in variables if match} - seen
        if not names:
            return
        seen |= names
        offsets = [*_values_assigned_to(text, names), *_values_of_columns(text, names)]
        yield from offsets


def _is_constant(text: str, offset: int) -> bool:
    match = literal_at(text, offset)
    return bool(match and _content(match))


def _values_assigned_to(text: str, names: set[str]) -> Iterator[int]:
    """Yield the offsets of the values that an assignment or an alias gives to any of the names."""
    for name in re.finditer(r"@?\w++", text):
        if name[0].lower() not in names:
            continue
        start, assignment = name.start(), _ASSIGNS.match(text, name.end(), name.end() + 200)
        if assignment and (
            assignment["sure"] or name[0][0] == "@" or _OPENS_ASSIGNMENT.search(text, max(start - 60, 0), start)
        ):
            yield assignment.end()
        elif text[start - 1 : start] != ".":
            for item in _ITEM.finditer(text, max(start - 600, 0), start):
                literal = _LITERAL.match(text, item.end(), start)
                if literal and _ALIASED.fullmatch(text, literal.end(), start):
                    yield item.end()


def _values_of_columns(text: str, names: set[str]) -> Iterator[int]:
    for row in (*_COLUMNS_FIRST.finditer(text), *_COLUMNS_LAST.finditer(text)):
        columns = [column.strip().lower() for column in row["names"].split(",")]
        if names.intersection(columns):
            offsets, _ = _argument_offsets(text, row.end())
            yield from (offset for column, offset in zip(columns, offsets, strict=False) if column in names)
