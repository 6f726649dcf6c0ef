"""The IRIs that keep a space apart from others in a shared engine.

Every space has the same current graph, and a job's graph is named like the job. So all of provgraph's identifiers are
translated on the way in and out, with a prefix that is unique to the space and as long as the usual one.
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
    """Return a quad's `^^<datatype>` or `@language` if an engine may not have met it yet, or else an empty string."""
    match = _KIND.match(line, max(line.rfind('"'), 0))
    return "" if not match or match[2] in _USUAL else match[1]


class Naming:
    def __init__(self, key: str) -> None:
        self.stem = "urn:pg:" + base64.b32encode(sha256(key.encode()).digest()).decode().lower()[:9]
        self.private_graph = f"{self.stem}/engine"  # which users never see
        self.typed = f"{self.stem}/typed/"  # the prefix that hides a value's datatype from the engine
        self.long = f"{self.stem}/long/"  # the datatype of a digest that stands for a long text
        self._spellings = {ID: f"{self.stem}:", CURRENT_GRAPH: f"{self.stem}/current"}

    def to_engine(self, text: str) -> str:
        """Translate N-Quads, or one term, into the engine's IRIs."""
        text = text.replace(f"<{CURRENT_GRAPH}>", f"<{self._spellings[CURRENT_GRAPH]}>")
        return text.replace(ID, self._spellings[ID])

    def from_engine(self, text: str) -> str:
        """Translate text from the engine back into the usual IRIs."""
        if self.stem in text:
            for usual, translated in self._spellings.items():
                text = text.replace(translated, usual)
        return text

    def graph(self, name: str) -> str:
        return self.to_engine(f"<{name}>")[1:-1]

    def guarded(self, line: str) -> str:
        """Hide a quad's datatype if it is rare, as an engine may rewrite such values. Virtuoso does so with XML."""
        typed = '"^^<' in line and _DATATYPE.search(line)
        return self.retyped(line) if typed and typed[1] not in _USUAL else line

    def retyped(self, line: str) -> str:
        """Return a quad with a private datatype in place of its own, so that no engine interprets the value."""
        return re.sub(r'"\^\^<(?=[^<>"]*> <[^<>"]*> \.$)', f'"^^<{self.typed}', line)
