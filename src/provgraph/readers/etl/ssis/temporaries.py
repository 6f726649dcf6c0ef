"""Temporary tables that one task makes and others use, as on a connection that is retained."""

import re
from collections import Counter

from provgraph.readers.prov.safe_xml import Element
from provgraph.readers.sql import lexer

_NAME = re.compile(
    rf"{lexer.STRING}|{lexer.LINE_COMMENT}|(?:\[?tempdb\]?\.[\w\[\]]*\.|(?<![\w#\[.]))\[?(##?[^\W\d]\w*)\]?",
    re.IGNORECASE,
)
_MADE = re.compile(r"(?i)\b(?:create\s+table|(insert\s+|merge\s+)?into)\s+\[?(##?\w+)")


class Temporaries:
    """Each becomes a dataset of the package's own. A name that several tasks create is another table in each."""

    def __init__(self, package: Element, title: str) -> None:
        texts = [one.get("SqlStatementSource", "") for one in package.iter("SqlTaskData")]
        texts += (one.text or "" for one in package.iter("property", "VariableValue"))
        texts = [text.lower() for text in texts if "#" in text]
        used = Counter(name for text in texts for name in set(_NAME.findall(text)))
        made = Counter(name for text in texts for name in {name for adds, name in _MADE.findall(text) if not adds})
        self._shared = {name for name, count in made.items() if count == 1 and used[name] > 1}
        self._title = re.sub(r"[\[\]]", "", title)

    def named(self, text: str) -> str:
        """SQL, or the name of a table."""

        def own(found: re.Match[str]) -> str:
            return f"[{self._title}{found[1]}]" if (found[1] or "").lower() in self._shared else found[0]

        return _NAME.sub(own, text) if self._shared else text
