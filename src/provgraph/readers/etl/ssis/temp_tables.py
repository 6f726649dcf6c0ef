"""Temporary tables that one task creates and others use, as on a connection that is retained."""

import re
from collections import Counter

from provgraph.readers.files.safe_xml import Element
from provgraph.readers.sql import lexer

_NAME = re.compile(
    rf"{lexer.STRING}|{lexer.LINE_COMMENT}|(?:\[?tempdb\]?\.[\w\[\]]*\.|(?<![\w#\[.]))\[?(##?[^\W\d]\w*)\]?",
    re.IGNORECASE,
)
_MADE = re.compile(r"(?i)\b(?:create\s+table|(insert\s+|merge\s+)?into)\s+\[?(##?\w+)")


class TempTables:
    """Turns each shared temporary table into a dataset of the package.

    A name that several tasks create is a different table in each.
    """

    def __init__(self, package: Element, title: str) -> None:
        texts = [task.get("SqlStatementSource", "") for task in package.iter("SqlTaskData")]
        texts += (child.text or "" for child in package.iter("property", "VariableValue"))
        texts = [text.lower() for text in texts if "#" in text]
        used = Counter(name for text in texts for name in set(_NAME.findall(text)))
        created = Counter(name for text in texts for name in {name for adds, name in _MADE.findall(text) if not adds})
        self._shared = {name for name, count in created.items() if count == 1 and used[name] > 1}
        self._title = re.sub(r"[\[\]]", "", title)

    def named(self, text: str) -> str:
        """Return SQL, or a table's name, with the shared temporary tables renamed."""

        def renamed(match: re.Match[str]) -> str:
            return f"[{self._title}{match[1]}]" if (match[1] or "").lower() in self._shared else match[0]

        return _NAME.sub(renamed, text) if self._shared else text
