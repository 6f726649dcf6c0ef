"""Finds the names in table positions, in SQL that does not parse and in the programs and templates around it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache

from provgraph.readers.sql.lexer import CLOSED_BLOCK_COMMENT, LINE_COMMENT, QUOTED_NAME, STRING

Parts = tuple[str, ...]
ANY = "*"  # as a first part: any schema and database

_TEMPLATE = r"\{\{(?:(?!\{\{).){0,4000}?\}\}|\$\{[^{}]{1,400}\}|\$\(\w+\)|\{\w*\}|&&?\w+\.?(?=\.)|[&$]&?\w+"
# Atomic groups, as Python before 3.11.5 misplaces the end of a possessive group that has failed part way.
_WORD = rf"(?>(?:{_TEMPLATE}|[\w$#@]|(?<=\w)-(?=\w))+)"
_PART = rf'(?:(?!""|``|\[\[){QUOTED_NAME}|{_WORD})'
_TOKEN = re.compile(
    rf"(?P<comment>{LINE_COMMENT}|{CLOSED_BLOCK_COMMENT}"
    r"|\{\#(?:(?!\{\#).)*?\#\}|(?://|\#)(?=\s)[^\n]*)"  # of Jinja and of programs
    r"|(?P<block>\{%(?:(?!\{%).)*?%\})"
    rf"|(?P<string>{STRING}|\"(?=[^\"]*\n)[^\"]*+\"|\"[^\"\n]{{301,}}+\"|\"\")"  # or what is too long for a name
    rf"|(?P<name>{_PART}(?>(?:[ \t]*\.\.?[ \t]*{_PART})*))|(?P<sign>\S)",
    re.DOTALL,
)
_PARTS, _TEMPLATES = re.compile(_PART, re.DOTALL), re.compile(_TEMPLATE, re.DOTALL)
_ASSIGNMENT = re.compile(r"""(?:\b(\w++)[ \t]*=|(?:\\set|:setvar)[ \t]+(\w++))[ \t]*['"]?([\w.-]+)""")
_COMPUTED = re.compile(r"""(?i)(?:identifier\(|table\()(?:[^()]{0,300}?\|\|)?\s*'(\.?[\w.]+)'\s*\)""")
_QUOTED_NAME = re.compile(r"""['"]([\w.$-]+)['"]""")
_REF = re.compile(
    r"""\b(?:ref|source|resolve|(?:insertInto|saveAsTable|table|to_sql|read_sql_table)(?=\())\s*\("""
    r"""\s*(?:['"][^'"]*['"]\s*,\s*(?=['"]))?['"]([\w.$-]+)['"]"""
)
_FILE = re.compile(
    r"(?<=[/\\'\"])([^/\\'\"\s]+\.(?:csv|tsv|txt|dat|json|jsonl|parquet|avro|orc|xml|xlsx?)(?:\.gz)?)['\"]\Z", re.I
)
_RUNS_TEXT = re.compile(
    r"\b(?:exec|execute|sp_executesql|prepare|procedure|function|open(?:query|rowset)|dblink|\w+_query)\b", re.I
)
_SQL = re.compile(
    r"\b(?:select\s[^;]{0,5000}?\bfrom|insert\s+(?:into|overwrite)|update\s+\S+\s+(?:\w+\s+){0,2}set|delete\s+from"
    r"|merge\s+into|(?:create|alter|drop|truncate)\s+(?:\w+\s+){0,4}(?:table|view))\s|\A.\s+(?:from|join)\s",
    re.IGNORECASE,
)


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_LISTING = _words("from table view truncate using")  # more tables may follow, after commas
_LEADING = _LISTING | _words(
    "join into update insert merge delete overwrite copy clone apply call exec execute function procedure"
)
_MISTYPED = ("from", "join", "into", "update", "table")
_MODIFIERS = _words("if not exists only lateral ignore or replace top stream identifier")
_VERBS = _words("select insert update delete merge create alter drop truncate with go begin exec execute call")
_ENDING = _VERBS | _words("where group order having limit qualify window union except intersect set values returning")
_RESERVED = _ENDING | _words("as on and when then else end null immediate distinct")
_NO_DATA = _words("grant revoke deny comment analyze vacuum")
_TAKING_FROM = _words("extract substring substr trim overlay position")
_MAX_NESTING = 3  # of SQL in strings


@dataclass(slots=True)
class _Level:
    """What is known inside one pair of brackets."""

    opener: str = ""
    listing: bool = False
    cte: str = ""  # that the brackets define


def tokens(text: str) -> Iterator[re.Match[str]]:
    """Yield all but the comments. A quote or a comment that is never closed hides nothing."""
    return (token for token in _TOKEN.finditer(text) if token.lastgroup != "comment")


def is_verb(word: str) -> bool:
    return word.lower() in _VERBS


def holds_sql(text: str) -> bool:
    return bool(_SQL.search(text))


def runs_text(text: str) -> bool:
    """Return whether the text's strings may be run as SQL."""
    return bool(_RUNS_TEXT.search(text))


def assigned_in(text: str) -> dict[str, str]:
    """Return the values that a script gives its own placeholders, perhaps only in a sample command in a comment.

    >>> assigned_in("-- run -d source=raw.s\\nDEFINE t = 'u'\\nSELECT * FROM ${source}, &t WHERE a = b")
    {'t': 'u', 'source': 'raw.s'}
    """
    used = set(map(_variable, _TEMPLATES.findall(text)))
    pairs = _ASSIGNMENT.findall(text) if used else []
    return {name or other: value for name, other, value in reversed(pairs) if (name or other) in used}


def _variable(placeholder: str) -> str:
    return placeholder.strip("{}$()&. ").rpartition(":")[2]


def split_name(name: str, variables: Mapping[str, str] | None = None) -> Parts:
    """Return the parts of a dotted name. What is before and in a placeholder without a value can be anything.

    >>> split_name("[dw]..`a.b`"), split_name("x.${env}_raw.{{ t }}", {"t": "Orders"}), split_name("raw.{{ t }}")
    (('dw', 'a', 'b'), ('*', 'Orders'), ())
    """

    def value(placeholder: re.Match[str]) -> str:
        return (variables or {}).get(_variable(placeholder[0]), "\0")

    parts: list[str] = []
    for part in _PARTS.findall(_TEMPLATES.sub(value, name).replace("\0", "{}")):
        if part[0] == "`" and "/" in part:  # as in parquet.`/data/orders.parquet`
            return (part.strip("`").rstrip("/").rpartition("/")[2],)
        parts += [part[1:-1]] if part[0] in '"[' else part.strip("`").split(".")
    last_open = max((place for place, part in enumerate(parts) if "{}" in part), default=-1)
    known = tuple(parts[last_open + 1 :])
    return (ANY, *known) if known and last_open >= 0 else known


def table_names(
    text: str, variables: Mapping[str, str] | None = None, in_strings: bool = False, nesting: int = 0
) -> set[Parts]:
    """Return the tables that the text seems to name, but not columns, aliases, CTEs, comments or plain strings.

    >>> sorted(table_names("WITH c AS (SELECT a, b FORM raw.s x, t) SELECT 'u' FROM c JOIN {{ ref('v') }} -- w"))
    [('*', 'v'), ('raw', 's'), ('t',)]
    """
    all_tokens = list(tokens(text))
    unclosed = any(token[0] in "'\"" for token in all_tokens)  # then what seems to be a string may be code
    in_strings = in_strings or runs_text(text)
    names: set[Parts] = set()
    code, computed = [], []
    for token in all_tokens:
        code.append(token[0])
        if token[0][0] in "'\"":
            names.update((name,) for name in _FILE.findall(token[0][-300:]))
            if nesting < _MAX_NESTING and (unclosed or (in_strings and holds_sql(token[0]))):
                names |= table_names(token[0][1:-1].replace("''", "'"), variables, in_strings, nesting + 1)
    for name in (name for pattern in (_REF, _COMPUTED) for name in pattern.findall("".join(code))):
        names.add((ANY, *name.lstrip(".").split(".")))
    for name in _in_table_positions(text, [token for token in all_tokens if token.lastgroup != "block"]):
        if parts := split_name(name, variables):
            names.add(parts)
        elif not _REF.search(name):
            computed.append(name)
    # A macro or a variable gives these names, perhaps from one of the template's strings.
    computed += (token[0] for token in (all_tokens if computed else ()) if token.lastgroup == "block")
    names.update((ANY, *name.split(".")) for name in _QUOTED_NAME.findall(" ".join(computed)))
    return names


@lru_cache(maxsize=4096)
def _intended_keyword(word: str) -> str:
    """Return the keyword that a word may misspell, such as FORM, FRM or JION, or else the word itself."""
    same_letters = (keyword for keyword in _MISTYPED if sorted(keyword) == sorted(word))
    close = get_close_matches(word, _MISTYPED, 1, 0.75) if 2 < len(word) < 8 and word not in _RESERVED else []
    return next(same_letters, close[0] if close else word)


def _in_table_positions(text: str, code: list[re.Match[str]]) -> set[str]:
    """Return the names that follow FROM, JOIN and their like, as written, without those of CTEs."""
    words = ["", *(token[0].lower() for token in code), "", ""]
    names: set[str] = set()
    levels, ctes = [_Level()], set[str]()
    expected = skipping = False
    defined = ""  # the CTE whose brackets are still to open
    for place, token in enumerate(code):
        before, word, after, further = words[place : place + 4]
        level = levels[-1]
        if word in (";", "go"):
            levels, ctes, expected, skipping, defined = [_Level()], set(), False, False, ""
        elif (skipping and not (word in _VERBS and text[token.start() - 1] == "\n")) or (
            word in _NO_DATA and before in ("", ";", "go")
        ):
            skipping = True
        elif word == "(":
            is_body = before in ("as", "materialized")
            expected = expected and before in ("from", "join", "(", "stream")
            levels.append(_Level(before, expected, defined if is_body else ""))
            defined = "" if is_body else defined
        elif word == ")":
            ctes.add(levels.pop().cte if levels[1:] else "")
            expected = False
        elif word == ",":
            expected = level.listing
        elif word in _LEADING or (word == "to" and before == "rename"):
            skipping = False
            expected = not (word == "from" and (level.opener in _TAKING_FROM or _is_comparison(words, place)))
            level.listing = expected and (word in _LISTING or (word == "join" and level.listing))
        elif word in _RESERVED:
            skipping = expected = False
            level.listing &= word not in _ENDING
        elif token.lastgroup != "name":
            expected = False
        elif expected:
            expected = word in _MODIFIERS
            if not expected and word.strip('"`[]') not in ctes and after not in ("=", "import"):
                names.add(token[0])
        elif before in ("with", "recursive") or (before, after, further) == (",", "as", "("):
            defined = word.strip('"`[]')
            ctes.add(defined if before == "recursive" else "")
        elif after[:1].isalpha() or after[:1] in ('"', "`", "[", "{", "$"):
            expected = after not in _RESERVED and after not in _LEADING and _intended_keyword(word) != word
            level.listing |= expected and _intended_keyword(word) == "from"
    return names


def _is_comparison(words: list[str], place: int) -> bool:
    """Return whether a FROM belongs to IS [NOT] DISTINCT FROM."""
    return words[place] == "distinct" and words[place - 1] in ("is", "not")
