"""A space's own names in an engine that it shares.

Every space has the same current graph, and a job's graph is named like the job. So all of provgraph's identifiers are
respelled on the way in and out, with a stem of the space's own, and of the same length as the usual one.
"""

import base64
import re
from hashlib import sha256

from provgraph.records.terms import CURRENT_GRAPH, ID, XSD

_DATATYPE = re.compile(r'"\^\^<([^<>"]*)> <[^<>"]*> \.$')
_COMPARED = ("string", "boolean", "integer", "int", "long", "short", "decimal", "float", "double", "date", "dateTime")
_USUAL = {XSD + name for name in _COMPARED}
_KIND = re.compile(r'"(\^\^<([^<>"]*)>|@[\w-]+) <[^<>"]*> \.$')


def rare_kind(line: str) -> str:
    """A quad's `^^<datatype>` or `@language`, if an engine may not have met it yet."""
    found = _KIND.match(line, max(line.rfind('"'), 0))
    return "" if not found or found[2] in _USUAL else found[1]


class Naming:
    def __init__(self, key: str) -> None:
        self.stem = "urn:pg:" + base64.b32encode(sha256(key.encode()).digest()).decode().lower()[:9]
        self.own_graph = f"{self.stem}/engine"  # which users never see
        self.typed = f"{self.stem}/typed/"  # before a datatype that the engine refuses a value of
        self.long = f"{self.stem}/long/"  # the datatype of a digest that stands for a long text
        self._spellings = {ID: f"{self.stem}:", CURRENT_GRAPH: f"{self.stem}/current"}

    def inward(self, text: str) -> str:
        """N-Quads, or one term."""
        text = text.replace(f"<{CURRENT_GRAPH}>", f"<{self._spellings[CURRENT_GRAPH]}>")
        return text.replace(ID, self._spellings[ID])

    def outward(self, text: str) -> str:
        if self.stem in text:
            for usual, own in self._spellings.items():
                text = text.replace(own, usual)
        return text

    def graph(self, name: str) -> str:
        return self.inward(f"<{name}>")[1:-1]

    def guarded(self, line: str) -> str:
        """An engine may rewrite values of the rarer datatypes, as Virtuoso does XML."""
        typed = '"^^<' in line and _DATATYPE.search(line)
        return self.retyped(line) if typed and typed[1] not in _USUAL else line

    def retyped(self, line: str) -> str:
        """A quad with a typed value, in a form that no engine has a view on."""
        return re.sub(r'"\^\^<(?=[^<>"]*> <[^<>"]*> \.$)', f'"^^<{self.typed}', line)
