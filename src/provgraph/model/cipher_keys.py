"""Finds where SQL gives a cipher its key: as an argument, or through a variable or a named constant.

It works on text, which may not be whole. Every pattern is bounded or possessive.
"""

import re
from collections.abc import Iterator

MAX_CALL = 2000
_MAX_HOPS = 4  # from one variable to another
_FLAGS = re.IGNORECASE | re.DOTALL

_COMMENT = r"--[^\n]*+|/\*(?:[^*]|\*(?!/))*+(?:\*/)?"
_GAP = rf"(?:\s++|{_COMMENT}|(?:#|//)[^\n]*+)*+"
_DOLLARS = r"(?P<tag>\$(?:[^\W\d]\w*+)?\$).{0,2000}?(?P=tag)"
_IN_CALL = re.compile(rf"""'(?:[^']|'')*+'|"[^"]*+"|{_COMMENT}|{_DOLLARS}|[(),;]""", _FLAGS)
# Before a value: its parameter's name, and conversions such as `decode(`. One that is looked up by is not the key.
_CONVERSION = (
    r"convert\s*+\(\s*+n?(?:var)?(?:binary|char)(?:\(\w++\))?\s*+,|hashbytes\s*+\(\s*+'\w++'\s*+,"
    r"|(?![\w.]*?(?:setting|secret|guid|_id|json|context|variable))[\w.]*+\s*+\((?:\s*+select\b)?"
)
_LEAD = rf"{_GAP}(?:\w++\s*+=>{_GAP})?(?:(?:{_CONVERSION}){_GAP}){{0,3}}"
_STRING = rf"""(?:[nebxr]|n?q|rb|br)?(?P<literal>'(?:[^']|(?<=[^'\s])''(?=\w))*+'|"[^"]*+"|{_DOLLARS})"""
_LITERAL = re.compile(_LEAD + _STRING, _FLAGS)
_JOINED = re.compile(rf"{_GAP}(?:\|\||\+){_GAP}{_STRING}", _FLAGS)
_BARE = re.compile(rf"""{_LEAD}(?P<value>"?(?P<word>\w[\w+/=!@#%^&*-]*+)"?)(?=\s*+(?:[,);]|::|as\b|$))""", _FLAGS)
_HOLDER = re.compile(  # also one that is put between quotes in dynamic SQL
    rf"(?:{_LEAD}|\s*+n?'''\s*+(?:\|\||\+)\s*+)(?:getvariable\('|[$:]|(?:\w++\.)*+)(?P<name>@?[^\W\d]\w*+)(?!\s*+\()",
    _FLAGS,
)
_ALGORITHM = re.compile(
    r"(?:(?:hmac|aes|sha|md|bf|x?des|3des|rc|gcm|ecb|cbc|pkcs|pad|none|default|hex|base|utf|ripemd|rsa|oaep|ctr|cfb"
    r"|ofb)[\d_/:-]*+)++",
    re.IGNORECASE,
)
_CIPHER = re.compile(r"(?:(?:en|de)crypt(?:_\w{1,30}+|by\w{1,30}+)?|\bcrypt|hmac\w{0,20}+|crypto\.mac)\s*+\(", _FLAGS)
_DECLARED = re.compile(r"\b(?:into|table|view|exists|function|procedure|references)\s++[\w.\"`\[\]]*+\Z", _FLAGS)
_KEY_FIRST = re.compile(r"passphrase\s*\(\Z|(?:aead\.|deterministic_)\w+\s*\(\Z", _FLAGS)
_GIVEN = re.compile(
    r"(?:\s++(?:as\s++|constant\s++|in\s++)?(?!default\b)\w++(?:\s++varying)?\s*+(?:\([\w ,]*+\))?"
    r"(?:\s*+not\s++null)?)?\s*+(?:(?P<sure>:=|default\b)|=(?!>))",
    _FLAGS,
)
_OPENS_ASSIGNMENT = re.compile(r"(?:;|\b(?:set|let|declare|variable|begin|then|select))\s*\Z", _FLAGS)
_ITEM = re.compile(r"\b(?:select|with)\b|,", _FLAGS)
_ALIASED = re.compile(
    r"(?:::\w++|\s++as\s++\w++(?:\(\w++\))?\s*+\)|\s*+,\s*+'?\w++'?\s*+\)|\s*+\))*+\s*+(?:(?:as|into)\s++)?[\"`\[]?",
    _FLAGS,
)
_COLUMNS_FIRST = re.compile(r"\((?P<names>[\w\s,]{1,500}+)\)\s*+as\s*+\(\s*+(?:select\b|values\s*+\()", _FLAGS)
_COLUMNS_LAST = re.compile(
    r"values\s*+\((?=[^;]{1,500}?\)\s*+\)\s*+(?:as\s++)?\w++\s*+\((?P<names>[\w\s,]++)\))", _FLAGS
)


def argument_offsets(text: str, start: int) -> tuple[list[int], bool]:
    """Return where each argument of a call starts, and whether the call is closed."""
    offsets, depth = [start], 0
    for token in _IN_CALL.finditer(text, start, start + MAX_CALL):
        depth += (token[0] == "(") - (token[0] == ")")
        if depth < 0:
            return offsets, True
        if depth == 0 and token[0] in ",;":
            offsets.append(token.end())
    return offsets, False


def literal_at(text: str, offset: int) -> re.Match[str] | None:
    """Match a value that is a literal, which is then the group `literal`."""
    return _LITERAL.match(text, offset, offset + MAX_CALL)


def content(literal: re.Match[str]) -> str:
    width = len(literal["tag"] or "'")
    return literal["literal"][width:-width].strip()


def key_parts(literal: re.Match[str] | None) -> Iterator[int]:
    """Yield where a literal opens, and those that are joined to it, unless it names an algorithm."""
    if literal and not _ALGORITHM.fullmatch(content(literal)):
        while literal:
            yield literal.start("literal")
            literal = _JOINED.match(literal.string, literal.end(), literal.end() + MAX_CALL)


def held_keys(text: str) -> Iterator[re.Match[str]]:
    """Yield the literals that reach a cipher as its key through a name.

    >>> [content(found) for found in held_keys("SET @a = 'x', @k = 'y'; SELECT aes_encrypt(@a, @k)")]
    ['y']
    """
    return filter(None, (literal_at(text, offset) for offset in _assigned(text, list(_key_arguments(text)))))


def bare_keys(text: str) -> Iterator[re.Match[str]]:
    """Yield each `word` that stands where a key does. With any double quotes, it is the group `value`."""
    arguments = list(_key_arguments(text))
    offsets = sorted({*arguments, *_assigned(text, arguments)})
    return filter(None, (_BARE.match(text, offset, offset + MAX_CALL) for offset in offsets))


def _key_arguments(text: str) -> Iterator[int]:
    position = 0
    for call in _CIPHER.finditer(text):
        before = text[max(call.start() - 100, 0) : call.start()]
        if call.start() < position or _DECLARED.search(before):  # a table may be named like a cipher
            continue
        offsets, is_closed = argument_offsets(text, call.end())
        position = position if is_closed else call.end() + MAX_CALL // 10  # calls that never close stay cheap
        first = literal_at(text, offsets[0])
        if _KEY_FIRST.search(before[-20:] + call[0]):
            yield offsets[0]
        else:  # after the data, which may follow an algorithm
            yield from offsets[2 if first and _ALGORITHM.fullmatch(content(first)) else 1 :]


def _assigned(text: str, offsets: list[int]) -> Iterator[int]:
    """Yield where the values start that are given to the names at these offsets."""
    seen: set[str] = set()
    for _ in range(_MAX_HOPS):
        holders = (_HOLDER.match(text, at, at + MAX_CALL) for at in offsets if not _is_constant(text, at))
        names = {found["name"].lower() for found in holders if found} - seen
        if not names:
            return
        seen |= names
        offsets = [*_given_to(text, names), *_listed_as(text, names)]
        yield from offsets


def _is_constant(text: str, offset: int) -> bool:
    found = literal_at(text, offset)
    return bool(found and content(found))


def _given_to(text: str, names: set[str]) -> Iterator[int]:
    for name in re.finditer(r"@?\w++", text):
        if name[0].lower() not in names:
            continue
        start, given = name.start(), _GIVEN.match(text, name.end(), name.end() + 200)
        if given and (given["sure"] or name[0][0] == "@" or _OPENS_ASSIGNMENT.search(text, max(start - 60, 0), start)):
            yield given.end()
        elif text[start - 1 : start] != ".":
            for item in _ITEM.finditer(text, max(start - 600, 0), start):
                literal = _LITERAL.match(text, item.end(), start)
                if literal and _ALIASED.fullmatch(text, literal.end(), start):
                    yield item.end()


def _listed_as(text: str, names: set[str]) -> Iterator[int]:
    for row in (*_COLUMNS_FIRST.finditer(text), *_COLUMNS_LAST.finditer(text)):
        columns = [column.strip().lower() for column in row["names"].split(",")]
        if names.intersection(columns):
            offsets, _ = argument_offsets(text, row.end())
            yield from (offset for column, offset in zip(columns, offsets, strict=False) if column in names)
