"""Variables and parameters: the text that they hold, and the columns that their values come from."""

import re
from collections import ChainMap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from provgraph.model.errors import InputError
from provgraph.readers.etl.fields import Node
from provgraph.readers.etl.ssis.properties import is_on, members, property_of
from provgraph.readers.etl.variables import MAX_LENGTH
from provgraph.readers.preprocessing.passwords import MASK, names_a_secret
from provgraph.readers.prov.safe_xml import Element

CAST = r"\(\s*DT_\w+\s*(?:,\s*\d+\s*)*\)"
STRING = r'L?"(?:[^"\\]|\\.)*+"'
VARIABLE = r"@\[[^\]]+\]|@\w+"

_PIECE = re.compile(rf"{STRING}|{CAST}|{VARIABLE}|\S", re.IGNORECASE | re.DOTALL)
_ESCAPES = {"n": "\n", "r": "", "t": "\t"}
_MAX_DEPTH = 20


@dataclass(slots=True, eq=False)
class Variable:
    name: str
    text: str | None = None  # None where only a run can tell
    expression: str = ""
    value: Node = field(default_factory=Node)


class Variables:
    """Those that one task or container sees."""

    def __init__(self, given: Sequence[tuple[str, str]], known: ChainMap[str, Variable] | None = None) -> None:
        self._given = given
        self._known = ChainMap() if known is None else known
        self._open: list[Variable] = []
        self._length = 0

    def inside(self, holder: Element) -> "Variables":
        inner = Variables(self._given, self._known.new_child())
        for one in members(holder, "Variable"):
            expression = property_of(one, "Expression") if is_on(one, "EvaluateAsExpression") else ""
            namespace = property_of(one, "Namespace") or "User"
            name, guid = property_of(one, "ObjectName"), property_of(one, "DTSID")
            inner.declare(namespace, name, guid, one.findtext("VariableValue"), expression)
        for one in members(holder, "PackageParameter"):
            value = None if is_on(one, "Sensitive") else property_of(one, "ParameterValue")
            inner.declare("$Package", property_of(one, "ObjectName"), property_of(one, "DTSID"), value)
        return inner

    def declare(self, namespace: str, name: str, guid: str, text: str | None, expression: str = "") -> None:
        variable = Variable(name, text or None, expression)
        self._known.update({key.lower(): variable for key in (f"{namespace}::{name}", guid) if key})

    def find(self, written: str) -> Variable:
        """One that is not declared, such as the system's, holds a constant."""
        key = written.strip().lstrip("@").strip("[]")
        namespace, _, name = key.rpartition("::")
        alike = (one for own, one in self._known.items() if not namespace and own.endswith(f"::{name.lower()}"))
        return self._known.get(key.lower()) or next(alike, None) or Variable(name)

    def text(self, written: str) -> str:
        """With `${name}` for what is not known."""
        variable = self.find(written)
        names = (written.strip("@[] ").lower(), variable.name.lower())
        given = next((value for name, value in self._given if name.lower() in names), None)
        if names_a_secret(variable.name):
            return MASK
        if given is None and variable.expression and variable not in self._open and len(self._open) < _MAX_DEPTH:
            self._open.append(variable)
            try:
                given = self.evaluated(variable.expression)
            finally:
                self._open.pop()
        return given or variable.text or "${" + re.sub(r"\W", "_", variable.name) + "}"

    def evaluated(self, expression: str) -> str | None:
        """Text that is joined with `+`. None for anything else, whose last result the package has stored."""
        self._length = self._length if self._open else 0
        pieces = [one for one in _PIECE.findall(expression) if not re.fullmatch(CAST, one, re.IGNORECASE)]
        self._length += len(pieces)
        parts = [self._term(term) for term in _terms(pieces)]
        self._length += sum(len(part or "") for part in parts)
        if self._length > MAX_LENGTH:
            raise InputError(f"an expression gives more than {MAX_LENGTH:,} characters, which is the limit.")
        return "".join("${expression}" if part is None else part for part in parts) if any(parts) else None

    def _term(self, pieces: list[str]) -> str | None:
        if len(pieces) != 1:
            return None
        if pieces[0].startswith("@"):
            return self.text(pieces[0])
        if len(pieces[0]) < 2:
            return None
        return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), pieces[0].lstrip("L")[1:-1])


def _terms(pieces: list[str]) -> Iterator[list[str]]:
    """What `+` joins. Brackets that only group are dropped, and a choice is one term."""
    stack: list[list[list[str]]] = [[[]]]
    for piece in pieces:
        if piece == "(":
            stack.append([[]])
        elif piece == ")" and len(stack) > 1:
            inner = stack.pop()
            if stack[-1][-1] or any("?" in term for term in inner):
                stack[-1][-1] += "()"
            else:
                stack[-1][-1:] = inner
        elif piece == "+":
            stack[-1].append([])
        else:
            stack[-1][-1].append(piece)
    if not any("?" in term for term in stack[0]):
        yield from stack[0]
