"""Handles names in dynamic SQL that are partly unknown, such as `@db + '.dbo.orders'`, or that a variable holds."""

import re
from collections.abc import Sequence

from provgraph.readers.sql import lexer
from provgraph.readers.sql.dialects import Rules
from provgraph.readers.sql.lexer import Piece
from provgraph.readers.sql.routines.activation import Activation
from provgraph.readers.sql.routines.syntax import embedded
from provgraph.readers.sql.routines.values import Hole, Written

MARK = "\ue000"  # holds the place of an unknown part
HOLE = re.compile(rf"{MARK}(\d+){MARK}")

_NAME = re.compile(
    rf"{lexer.LINE_COMMENT}|{lexer.STRING}"
    r"|\b(?P<before>(?:from|join|into|update|insert|merge|using|delete|overwrite|table|view|exists|(?P<use>use))\s+)"
    rf"(?!(?:into|from|table|overwrite)\b)(?P<name>(?>(?:[\w#$.{MARK}]|{lexer.QUOTED_NAME})+))",
    re.IGNORECASE,
)
_QUOTES = re.compile(r"[\[\]\"`]")
# Without the underscore, the unknown part may be the next clause.
_PARTLY_KNOWN = re.compile(rf"(?=.*[^\W\d_])(?:(?<=_){HOLE.pattern}|{HOLE.pattern}(?=_)|[^{MARK}])+")
_NAMED_BY = re.compile(rf"\b(?:identifier|(?:from|join)\s+table)\s*\(((?>(?:{lexer.STRING}|[^()'])*))\)", re.IGNORECASE)
_VARIABLE = re.compile(rf"{lexer.STRING}|:?([\w$]+)")


def with_stand_ins(text: str, holes: Sequence[Hole], rules: Rules) -> tuple[str, list[str]]:
    """Return the text with `{variable}` in such names, and the permanent tables that are named so."""
    permanent: list[str] = []

    def label(hole: re.Match[str]) -> str:
        return f"{{{holes[int(hole[1])].label}}}"

    def respelled(match: re.Match[str]) -> str:
        numbers = [int(number) for number in HOLE.findall(match["name"] or "")]
        if not numbers or not all(n < len(holes) and holes[n].label and not holes[n].literal for n in numbers):
            return match[0]
        parts = _QUOTES.sub("", match["name"]).split(".")
        if not (match["use"] or _PARTLY_KNOWN.fullmatch(parts[-1])):
            return match[0]
        if parts[0].startswith("#"):  # it is passed through, so its name does not matter
            return match["before"] + re.sub(r"[^\w#]", "_", HOLE.sub(label, parts[0]))
        quoted = bool(_QUOTES.match(match["name"][-1]))
        names = [
            HOLE.sub(label, part if quoted else rules.word(part).name if rules.table_case != "exact" else part)
            for part in parts
        ]
        permanent.append(".".join(names))
        opening, closing = rules.parser.IDENTIFIER_START, rules.parser.IDENTIFIER_END
        return match["before"] + ".".join(name and f"{opening}{name}{closing}" for name in names)

    return _NAME.sub(respelled, text) if holes else text, permanent


def with_known_names(run: Activation, piece: Piece) -> Piece:
    """Return the statement with the constant that the variable holds in each `IDENTIFIER(variable)`."""
    edits = []
    calls = _NAMED_BY.finditer(piece.text) if run.rules.identifier_function else ()
    for match in (match for call in calls for match in _VARIABLE.finditer(piece.text, *call.span(1)) if match[1]):
        variable = run.machine.names.get(match[1].lower())
        form, *others = (run.machine.read(variable).texts if variable else None) or [()]
        name = "".join(part.text for part in form if isinstance(part, Written))
        if name and "'" not in name and not others and not any(isinstance(part, Hole) for part in form):
            edits.append((*match.span(), f"'{name}'"))
    return embedded.edited(piece, edits) if edits else piece
