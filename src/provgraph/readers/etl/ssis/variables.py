"""Variables and parameters: the text that they hold, and the columns that their values come from."""

import re
from collections import ChainMap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from provgraph.model.errors import InputError
from provgraph.model.secrets import MASK, is_secret, names_a_secret
from provgraph.readers.etl.embedded_sql import Sql, bind_variables, report_unbound
from provgraph.readers.etl.findings import Findings
from provgraph.readers.etl.ssis.properties import is_on, members, property_of
from provgraph.readers.etl.variables import MAX_LENGTH
from provgraph.readers.files.safe_xml import Element
from provgraph.readers.flow.nodes import Node, computed, has_sources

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
    """The variables that one task or container sees."""

    def __init__(self, given: Sequence[tuple[str, str]], outer: "Variables | None" = None) -> None:
        self._given = given
        self._known: ChainMap[str, Variable] = outer._known.new_child() if outer else ChainMap()
        self._values: dict[str, Node] = outer._values if outer else {}  # what each ${name} in a text stands for
        self._unplaced: dict[str, None] = {}  # those with a source, in expressions that could not be worked out
        self._open: list[Variable] = []
        self._length = 0

    def inside(self, holder: Element) -> "Variables":
        inner = Variables(self._given, self)
        for element in members(holder, "Variable"):
            expression = property_of(element, "Expression") if is_on(element, "EvaluateAsExpression") else ""
            namespace = property_of(element, "Namespace") or "User"
            name, guid = property_of(element, "ObjectName"), property_of(element, "DTSID")
            inner.declare(namespace, name, guid, element.findtext("VariableValue"), expression)
        for element in members(holder, "PackageParameter"):
            value = None if is_on(element, "Sensitive") else property_of(element, "ParameterValue")
            inner.declare("$Package", property_of(element, "ObjectName"), property_of(element, "DTSID"), value)
        return inner

    def declare(self, namespace: str, name: str, guid: str, text: str | None, expression: str = "") -> None:
        variable = Variable(name, text or None, expression)
        self._known.update({key.lower(): variable for key in (f"{namespace}::{name}", guid) if key})

    def find(self, written: str) -> Variable:
        """Return the variable of a name or a GUID.

        One that is not declared, such as a system variable, holds a constant.
        """
        key = written.strip().lstrip("@").strip("[]")
        namespace, _, name = key.rpartition("::")
        alike = (
            variable for known, variable in self._known.items() if not namespace and known.endswith(f"::{name.lower()}")
        )
        return self._known.get(key.lower()) or next(alike, None) or Variable(name)

    def value(self, written: str) -> Node:
        """Return a variable's value.

        An expression takes the sources of the variables in it, and those before a `?` only decide it.
        """
        first = self.find(written)
        if not first.expression:
            return first.value
        reached = [(first, False)]
        for variable, decides in reached:
            pieces = _PIECE.findall(variable.expression)
            test = pieces.index("?") if "?" in pieces else 0
            inner = {
                (self.find(piece), decides or at < test): None for at, piece in enumerate(pieces) if piece[0] == "@"
            }
            reached += (entry for entry in inner if entry not in reached)
        data, control = (
            [variable.value for variable, decides in reached if decides == wanted] for wanted in (False, True)
        )
        return computed(data, control)

    def bind_into(self, sql: Sql, findings: Findings) -> Sql:
        """Bind the variables that hold a column's value into SQL whose text has just been evaluated."""
        report_unbound(sql, list(self._unplaced), findings)
        self._unplaced.clear()
        return bind_variables(sql, self._values, findings)

    def text(self, written: str) -> str:
        """Return a variable's text, with `${name}` for what is not known."""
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
        if known := given or variable.text:
            return MASK if is_secret(variable.name, known) else known
        return self._form(variable.name, self.value(written))

    def _form(self, name: str, value: Node) -> str:
        form = "${" + re.sub(r"\W", "_", name) + "}"
        self._values[form] = value
        return form

    def _sourced(self, pieces: list[str]) -> dict[str, Node]:
        values = {self.find(piece).name: self.value(piece) for piece in pieces if piece[0] == "@"}
        return {name: value for name, value in values.items() if has_sources(value)}

    def evaluated(self, expression: str) -> str | None:
        """Return the text that an expression joins with `+`.

        Return None for any other expression, whose last result the package has stored.
        """
        self._length = self._length if self._open else 0
        pieces = [piece for piece in _PIECE.findall(expression) if not re.fullmatch(CAST, piece, re.IGNORECASE)]
        self._length += len(pieces)
        terms = list(_terms(pieces))
        parts = [self._term(term) for term in terms]
        self._length += sum(len(part or "") for part in parts)
        if self._length > MAX_LENGTH:
            raise InputError(f"an expression gives more than {MAX_LENGTH:,} characters, which is the limit.")
        if not any(parts):
            self._unplaced.update(dict.fromkeys(self._sourced(pieces)))
            return None
        return "".join(self._unknown(term) if part is None else part for term, part in zip(terms, parts, strict=True))

    def _unknown(self, pieces: list[str]) -> str:
        sourced = self._sourced(pieces)
        return self._form("_".join([*sourced, "expression"]), computed(sourced.values()))

    def _term(self, pieces: list[str]) -> str | None:
        if len(pieces) != 1:
            return None
        if pieces[0].startswith("@"):
            return self.text(pieces[0])
        if len(pieces[0]) < 2:
            return None
        return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), pieces[0].lstrip("L")[1:-1])


def _terms(pieces: list[str]) -> Iterator[list[str]]:
    """Yield the terms that `+` joins.

    Brackets that only group are dropped, a choice is one term, and a call keeps its variables.
    """
    stack: list[list[list[str]]] = [[[]]]
    for piece in pieces:
        if piece == "(":
            stack.append([[]])
        elif piece == ")" and len(stack) > 1:
            inner = stack.pop()
            if stack[-1][-1] or any("?" in term for term in inner):
                stack[-1][-1] += ["(", *(part for term in inner for part in term if part[0] == "@"), ")"]
            else:
                stack[-1][-1:] = inner
        elif piece == "+":
            stack[-1].append([])
        else:
            stack[-1][-1].append(piece)
    if not any("?" in term for term in stack[0]):
        yield from stack[0]
