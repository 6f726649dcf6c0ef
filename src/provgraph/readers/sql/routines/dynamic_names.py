"""Names in dynamic SQL of which only a part is unknown, such as `@db + '.dbo.orders'` or `'sales_' + @year`."""

import re
from collections.abc import Sequence

from provgraph.readers.sql.dialects import Rules
from provgraph.readers.sql.routines.values import Hole

MARK = "\ue000"  # holds the place of an unknown part
HOLE = re.compile(rf"{MARK}(\d+){MARK}")

_NAME = re.compile(
    r"--[^\n]*|'(?:[^']|'')*+'"
    r"|\b(?P<before>(?:from|join|into|update|insert|merge|using|delete|overwrite|table|view|exists|(?P<use>use))\s+)"
    rf"(?!(?:into|from|table|overwrite)\b)(?P<name>(?:[\w#$.{MARK}]|\[[^\]\n]*\]|\"[^\"\n]*\"|`[^`\n]*`)++)",
    re.IGNORECASE,
)
_QUOTES = re.compile(r"[\[\]\"`]")
# Without the underscore, the unknown part may be the next clause.
_PARTLY_KNOWN = re.compile(rf"(?=.*[^\W\d_])(?:(?<=_){HOLE.pattern}|{HOLE.pattern}(?=_)|[^{MARK}])+")


def with_stand_ins(text: str, holes: Sequence[Hole], rules: Rules) -> tuple[str, list[str]]:
    """Return the text with `{variable}` in such names, and the lasting tables that are named so."""
    lasting: list[str] = []

    def label(hole: re.Match[str]) -> str:
        return f"{{{holes[int(hole[1])].label}}}"

    def respelled(found: re.Match[str]) -> str:
        numbers = [int(number) for number in HOLE.findall(found["name"] or "")]
        if not numbers or not all(n < len(holes) and holes[n].label and not holes[n].literal for n in numbers):
            return found[0]
        parts = _QUOTES.sub("", found["name"]).split(".")
        if not (found["use"] or _PARTLY_KNOWN.fullmatch(parts[-1])):
            return found[0]
        if parts[0].startswith("#"):  # it is passed through, so its name does not matter
            return found["before"] + re.sub(r"[^\w#]", "_", HOLE.sub(label, parts[0]))
        quoted = bool(_QUOTES.match(found["name"][-1]))
        names = [
            HOLE.sub(label, part if quoted else rules.word(part).name if rules.table_case != "exact" else part)
            for part in parts
        ]
        lasting.append(".".join(names))
        opening, closing = rules.parser.IDENTIFIER_START, rules.parser.IDENTIFIER_END
        return found["before"] + ".".join(name and f"{opening}{name}{closing}" for name in names)

    return _NAME.sub(respelled, text) if holes else text, lasting
