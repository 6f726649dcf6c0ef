"""Rewrites `IDENTIFIER(:db

'.orders')` as the name that it builds, `${db}.orders`.
"""

import re
from collections.abc import Iterator

from provgraph.readers.sql.lexer import BACKTICKED, COMMENT, LINE_DOUBLE_QUOTED, LINE_STRING, without_comments
from provgraph.readers.sql.preprocess.lines import Edit, MappedText, edited

_TERM = rf"{LINE_STRING}|{LINE_DOUBLE_QUOTED}|[:$]?[^\W\d]\w*|\$\{{[^{{}}\n]*\}}"
_CALL = re.compile(
    rf"{COMMENT}|{LINE_STRING}|\bidentifier\s*\(\s*"
    rf"(?:concat\s*\(\s*(?P<listed>(?:{_TERM})(?:\s*,\s*(?:{_TERM}))*)\s*\)|(?P<joined>(?:{_TERM})(?:\s*\|\|\s*(?:{_TERM}))*))\s*\)",
    re.IGNORECASE | re.DOTALL,
)
_ASSIGNMENT = re.compile(
    r"^[ \t]*(?:declare\s+(?:or\s+replace\s+)?(?:var(?:iable)?\s+)?(\w+)\s+(?:string\s+)?(?:default|=)"
    r"|set\s+(?:var(?:iable)?\s+)?(\w+)\s*=)\s*([^;\n]*)",
    re.IGNORECASE | re.MULTILINE,
)
_JOINED = re.compile(rf"(?:{_TERM})(?:\s*\|\|\s*(?:{_TERM}))*")
_NAME = re.compile(rf"(?:\w|\$\{{[^{{}}\n]*\}}|{BACKTICKED}|(?<=[\w}}`])\.)+")
_ROUTINE = re.compile(r"\bcreate\s+(?:\w+\s+){0,3}?(?:procedure|function)\b|\bbegin\b", re.IGNORECASE)
_MAX_NAME = 1000


def has_identifier_calls(text: str) -> bool:
    """Return whether there may be calls to rewrite.

    Those in routines are left to the interpreter, which follows variables.
    """
    return "identifier" in text.lower() and not _ROUTINE.search(without_comments(text))


def without_identifier_calls(text: str) -> MappedText:
    return edited(text, _edits(text))


def _edits(text: str) -> Iterator[Edit]:
    values: dict[str, str | None] = {}
    assignments = list(_ASSIGNMENT.finditer(text))[::-1]
    for call in _CALL.finditer(text):
        while assignments and assignments[-1].start() < call.start():
            declared, assigned, value = assignments.pop().groups()
            is_joined = _JOINED.fullmatch(value.strip())
            values[(declared or assigned).lower()] = _joined(value, values) if is_joined else None
        terms = call["listed"] or call["joined"]
        if terms and not re.fullmatch(r"'[^'${]*'", terms):  # the parser knows a plain constant
            name = _joined(terms, values)
            if name and _NAME.fullmatch(name):
                yield call.start(), call.end(), name + "\n" * call[0].count("\n")


def _joined(terms: str, values: dict[str, str | None]) -> str | None:
    """Return the text that the terms make, or None if one is a variable of SQL whose value is not a constant."""
    texts = []
    for term in re.findall(_TERM, terms):
        if term[0] in "'\"":
            texts.append(term[1:-1])
        elif term.startswith((":", "${")):
            texts.append(term if term[0] == "$" else f"${{{term[1:]}}}")
        elif (value := values.get(term.lstrip("$").lower())) is not None:
            texts.append(value)
        elif term[0] == "$" and term[1:].lower() not in values:  # the session sets it
            texts.append(f"${{{term[1:]}}}")
        else:
            return None
    return name if len(name := "".join(texts)) <= _MAX_NAME else None
