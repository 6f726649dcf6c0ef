"""Finds the strings and logins of a SQL script, and masks those that `model.secrets` takes for secrets."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from functools import cache

from provgraph.model.cipher_keys import bare_keys
from provgraph.model.secrets import (
    LOGIN,
    MASK,
    is_bare_key,
    is_secret_literal,
    may_hold_secrets,
    secret_arguments,
    secret_spans,
    with_masks,
)
from provgraph.readers.sql.preprocess.lines import edited
from provgraph.readers.sql.preprocess.quoting import DOUBLE_QUOTED_STRINGS, comment_pattern, quote_pattern

_MAX_BODIES = 5  # dollar quotes, one inside another


@cache
def _scanner(family: str, bodies: bool) -> re.Pattern[str]:
    dollars = r"(?<![\w$])\$(?:[^\W\d]\w*)?\$" if bodies and family not in ("tsql", "mysql", "oracle") else "(?!)"
    return re.compile(
        rf"{comment_pattern(family)}|(?P<quoted>{quote_pattern(family)})"
        rf"|(?P<login>(?i:{LOGIN}))(?:\"[^\"\n]*\"|'[^'\n]*'|[^\s@;]+)"
        rf"|(?P<tag>{dollars})(?P<body>.*?)(?P=tag)"
        r"|(?P<identified>\b(?i:identified\s+by\s+(?!values\b|password\b)))[^\s;'\"]+",
        re.DOTALL | re.MULTILINE,
    )


def masked_sql(text: str, family: str, depth: int = 0) -> str:
    """Done before parsing, so that nothing made from the statement can hold them. Lines and lineage stay the same."""
    if not may_hold_secrets(text):
        return text
    keys = secret_arguments(text)

    def masked(match: re.Match[str]) -> str:
        found, (start, end) = match.group(), match.span()
        if lead := match["login"] or match["identified"]:
            return f'{lead}"{MASK}"'  # after the slash of `scott/`, a bare mask would open a comment
        if tag := match["tag"]:  # code or prose, and no mask may run past its end
            body = match["body"]
            if start in keys or is_secret_literal(text, start, end, False):
                return tag + MASK + "\n" * body.count("\n") + tag
            return tag + masked_sql(body, family, depth + 1) + tag
        if not match["quoted"]:
            return found
        is_name = found[-1] != "'" and (found[-1] != '"' or family not in DOUBLE_QUOTED_STRINGS)
        is_key = not is_name and start + max(found.find(found[-1]), 0) in keys
        if is_key or is_secret_literal(text, start, end, is_name):
            mark = '"' if is_name else "'"
            return mark + MASK + "\n" * found.count("\n") + mark
        return found if is_name or not may_hold_secrets(found) else _masked_string(found)

    return _scanner(family, depth < _MAX_BODIES).sub(masked, text)


def without_bare_keys(text: str, family: str, variables: Iterable[tuple[str, str]], notes: list[str]) -> str:
    """Mask each key that a variable has put in without a string's quotes, as it would be read as a column's name."""
    keys = {value: name for name, value in variables if value in text and is_bare_key(name, value)}
    places = [found for found in bare_keys(text) if found["word"] in keys] if keys else []
    if not places:
        return text
    parts = [part for part in _scanner(family, False).finditer(text) if part[0][-1] != '"']
    starts, edits = [part.start() for part in parts], {}
    for found in places:
        start, end = found.span("value")
        around = parts[at - 1] if (at := bisect_right(starts, start)) and parts[at - 1].end() > start else None
        if found["value"].count('"') != 1 and (around is None or around["quoted"]):
            quote = "''" if around else "'"  # doubled in dynamic SQL
            edits[start] = (start, end, quote + MASK + quote)
            notes.append(f"The value of {keys[found['word']]} stands where a key does, so it is not read as a column.")
    return edited(text, edits.values()).text


def _masked_string(literal: str) -> str:
    """Mask the secrets inside a string, which may be a connection string, a header, JSON, a command or more SQL."""
    opening = literal.index(literal[-1]) + 1
    content = literal[opening:-1]
    plain = content.replace("''", "' ") if literal[-1] == "'" else content  # of the same length
    spans = ((start + (content[start : start + 1] == "'"), end) for start, end in secret_spans(plain, in_string=True))
    whole = (span for span in spans if content.count("'", *span) % 2 == 0 and content[span[1] - 1] != "\\")
    return literal[:opening] + with_masks(content, whole) + literal[-1]
