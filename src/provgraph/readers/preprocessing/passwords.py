"""Keeps passwords out of reports, expressions and names."""

import re
from functools import cache

from provgraph.readers.preprocessing.quoting import DOUBLE_QUOTED_STRINGS, comment_pattern, quote_pattern

MASK = "***"
_MAX_BODIES = 5  # dollar quotes, one inside another
_HINTS = (
    "identified",
    "passw",
    "pwd",
    "credential",
    "secret",
    "_token",
    "_key",
    "key=",
    ".key",
    "apikey",
    "sskey",
    "://",
    "logon",
    "conn",
    "crypt",
    "openrowset",
)
_KEY = (
    r"(?:pass(?:word|wd)|pwd|credentials?|secret|(?:access|secret|account|master|api)[_.]?key(?:_id)?"
    r"|(?:sas|session|access|auth)_token)"
)
_IDENTIFIED = r"identified\s+(?:with\s+\S+\s+)?(?:by|as)\s+(?:(?:values|password)\s+)?"
_INTRODUCED = re.compile(
    rf"(?:{_IDENTIFIED}|credentials\s+as\s*"
    rf"|{_KEY}(?:['\"]?\s*:?=>?|\s*\(|\s+\w+(?:\(\w+\))?\s*(?::?=|default)|(?P<bare>))\s*)[nNeE]?\Z",
    re.IGNORECASE,
)
# Arguments that are secret by their position: a key of encryption, and the password of OPENROWSET.
_POSITIONAL = re.compile(
    r"(?:cryptbypassphrase\s*\(|(?:en|de)crypt\s*\((?:[^(),]|\((?:[^()]|\([^()]*\))*\))*,"
    r"|openrowset\s*\(\s*n?'[^']*'\s*,(?:\s*n?'[^']*'\s*;){2})\s*n?\Z",
    re.IGNORECASE,
)
_LISTED = re.compile(r"\s*(?:,|from\b)", re.IGNORECASE)
_IN_ADDRESS = r"(?P<lead>://[^\s/:@'\"]*:|jdbc:oracle:\w+:\w+/)[^\s/'\"]+(?=@)"
_IN_SETTINGS = rf"(?P<lead>(?:{_KEY}|\bsig)\s*=\s*)(?:\{{[^}}\n]*\}}|''[^'\n]+''|[^\s;&'\"][^;&'\"\s]*)"
_LOGIN = (
    r"(?P<lead>^[ \t]*(?:conn(?:ect)?[ \t]+\w+/|\.logon[ \t]+[^,\n]*,[ \t]*|:connect\b[^\n]*?-P[ \t]*))"
    r"(?:\"[^\"\n]*\"|[^\s@;]+)"
)
_STATEMENT = re.compile(r"\b(?:select|update|where|insert)\s", re.IGNORECASE)
_FLAGS = re.IGNORECASE | re.MULTILINE
_ADDRESS, _SETTINGS = re.compile(_IN_ADDRESS, _FLAGS), re.compile(_IN_SETTINGS, _FLAGS)
_NESTED = re.compile(rf"(?P<lead>(?:{_IDENTIFIED}|{_KEY}\s*=?\s*)N?'')[^'\n]+(?='')", _FLAGS)
_QUOTED = r"(?:'+[^'\n]*(?:''[^'\n]*)*'*|\"[^\"\n]*\"?)"
_ANYWHERE = [
    re.compile(pattern, _FLAGS)
    for pattern in (
        rf"(?P<lead>{_IDENTIFIED})(?:{_QUOTED}|[^\s;]+)",
        rf"(?P<lead>{_KEY}(?:['\"]?\s*:?=>?\s*|\s+)N?){_QUOTED}",
        rf"(?P<lead>(?:[;&?'\"]|=\S+ |--|PG|MYSQL_)\w*{_KEY}=)[^\s;&'\"]+",
        r"(?P<lead>\b(?:sqlplus|sqlldr)\b[^\n/]*\s\w+/|\b(?:mysql|beeline|sqlcmd|bcp)\b[^\n]*?\s-p ?)[^\s@]+",
        _IN_ADDRESS,
        _LOGIN,
    )
]


@cache
def _scanner(family: str, bodies: bool) -> re.Pattern[str]:
    dollars = r"(?<![\w$])\$(?:[^\W\d]\w*)?\$" if bodies and family not in ("tsql", "mysql", "oracle") else "(?!)"
    return re.compile(
        rf"{comment_pattern(family)}|(?P<quoted>{quote_pattern(family)})|(?i:{_LOGIN})"
        rf"|(?P<tag>{dollars})(?P<body>.*?)(?P=tag)"
        r"|(?P<identified>\b(?i:identified\s+by\s+(?!values\b|password\b)))[^\s;'\"]+",
        re.DOTALL | re.MULTILINE,
    )


def may_have_passwords(text: str) -> bool:
    lowered = text.lower()
    return any(hint in lowered for hint in _HINTS)


def masked_sql(text: str, family: str, depth: int = 0) -> str:
    """Done before parsing, so that nothing made from the statement can hold them. Lines and lineage stay the same."""

    def masked(match: re.Match[str]) -> str:
        found = match.group()
        if match["lead"]:
            return match["lead"] + MASK
        if match["identified"]:
            return f'{match["identified"]}"{MASK}"'
        if tag := match["tag"]:  # code or prose, and no mask may run past its end
            body = match["body"]
            hidden = MASK + "\n" * body.count("\n") if _is_secret(match, False) else masked_sql(body, family, depth + 1)
            return tag + hidden + tag
        if not match["quoted"]:
            return found
        is_name = found[-1] != "'" and (found[-1] != '"' or family not in DOUBLE_QUOTED_STRINGS)
        if _is_secret(match, is_name):
            mark = '"' if is_name else "'"
            return mark + MASK + "\n" * found.count("\n") + mark
        if is_name or not may_have_passwords(found):
            return found
        for pattern in (_ADDRESS, _NESTED) if _STATEMENT.search(found) else (_ADDRESS, _NESTED, _SETTINGS):
            found = pattern.sub(rf"\g<lead>{MASK}", found)
        return found

    return _scanner(family, depth < _MAX_BODIES).sub(masked, text)


def _is_secret(quoted: re.Match[str], is_name: bool) -> bool:
    text, (start, end) = quoted.string, quoted.span()
    if not is_name and may_have_passwords(before := text[max(start - 200, 0) : start]) and _POSITIONAL.search(before):
        return True
    behind = max(start - 80, 0)
    lead = _INTRODUCED.search(text, behind, start) if may_have_passwords(text[behind:start]) else None
    if lead is None or lead.group().lower().startswith("identified"):
        return lead is not None
    statement = text[max(start - 2000, 0) : start].rpartition(";")[2]
    is_alias = lead["bare"] is not None and _LISTED.match(text, end) and _STATEMENT.search(statement)
    is_flag = end - start <= 3  # as in `has_password = 'Y'`
    return not (is_name or is_alias or is_flag or _STATEMENT.match(text, start + 1))


def names_a_secret(variable: str) -> bool:
    return bool(re.search(rf"{_KEY}\Z", variable, re.IGNORECASE))


def masked_text(text: str) -> str:
    """For what may not be whole SQL: a fragment, a message, or a file in another language. It errs towards hiding."""
    for pattern in _ANYWHERE:
        text = pattern.sub(_hidden, text)
    return text


def _hidden(match: re.Match[str]) -> str:
    secret = match.group()[len(match["lead"]) :]
    mark = secret[0] if secret[0] in "'\"" else ""
    return match.group() if MASK in secret else match["lead"] + mark + MASK + mark
