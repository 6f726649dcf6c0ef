"""Finds the SQL in an XML file, in the text of elements and in attributes. No DTD or external entity is loaded."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from xml.parsers import expat

from provgraph.model.errors import InputError
from provgraph.readers.sql.preprocess.embedded import Extract, looks_like_sql, with_bind_variables
from provgraph.readers.sql.preprocess.lines import MAX_PASSAGE, MappedText, all_at, edited, joined

_MAX_NESTING = 200
_NOT_STATEMENT_PARTS = {"selectkey", "comment"}  # in a statement's element, and no part of the statement
_LOOSE_ENDS = re.compile(r"\A\s*(?:and|or)\b|,\s*\Z", re.IGNORECASE)


@dataclass(slots=True)
class _Element:
    name: str
    attributes: dict[str, str]
    line: int
    content: list["MappedText | _Element"] = field(default_factory=list)

    def children(self) -> list["_Element"]:
        return [part for part in self.content if isinstance(part, _Element)]


def extract(text: str, wanted: Collection[str]) -> Extract:
    """Return the SQL in the elements and `@attributes` that `wanted` names, or else whatever looks like SQL."""
    document = _parsed(text)
    shared = {
        child.attributes.get("id"): child
        for root in document.children()
        for child in root.children()
        if child.name == "sql"
    }
    finder = _Finder({name.lower() for name in wanted}, shared)
    candidates = list(finder.passages(document))
    passages = [text for element, text in candidates if id(element) not in finder.included and text.text.strip()]
    return Extract([with_bind_variables(passage) for passage in passages])


def _parsed(text: str) -> _Element:
    """Parse the document with expat, as only it gives the line of each piece of text."""
    parser = expat.ParserCreate()
    parser.SetParamEntityParsing(expat.XML_PARAM_ENTITY_PARSING_NEVER)
    open_elements = [_Element("", {}, 1)]
    skipped = text[: len(text) - len(text.lstrip())].count("\n")

    def line() -> int:
        return parser.CurrentLineNumber + skipped

    def start(name: str, attributes: dict[str, str]) -> None:
        if len(open_elements) > _MAX_NESTING:
            raise InputError(f"elements are nested more than {_MAX_NESTING} deep, which is the limit.", line())
        element = _Element(_local(name), {_local(key): value for key, value in attributes.items()}, line())
        open_elements[-1].content.append(element)
        open_elements.append(element)

    def characters(data: str) -> None:
        open_elements[-1].content.append(all_at(data.replace("\r", ""), line()))

    def entity(name: str, _parameter: bool, value: str | None, *_: object) -> None:
        if value and ("&" in value or len(value) > 10_000):
            raise InputError(f"the entity {name} is long or holds other entities, and is not expanded.", line())

    def not_loaded(name: str | None, *_: object) -> int:
        characters(f"${{{name}}}")
        return 1

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _: open_elements.pop()
    parser.CharacterDataHandler = characters
    parser.EntityDeclHandler = entity
    parser.ExternalEntityRefHandler = parser.SkippedEntityHandler = not_loaded
    try:
        parser.Parse(text.lstrip(), True)
    except expat.ExpatError as error:
        place = error.lineno + skipped
        fragment = "".join(text.split("\n")[place - 1 : place]).strip()
        raise InputError(f"this is not well-formed XML: {expat.ErrorString(error.code)}.", place, fragment) from None
    return open_elements[0]


def _local(name: str) -> str:
    return name.rpartition(":")[2].lower()


@dataclass(slots=True)
class _Finder:
    wanted: set[str]
    shared: dict[str | None, _Element]  # a mapper's `<sql id=...>`
    included: dict[int, MappedText] = field(default_factory=dict)  # by the element's identity

    def passages(self, element: _Element) -> Iterator[tuple[_Element, MappedText]]:
        for name, value in element.attributes.items():
            if f"@{name}" in self.wanted if self.wanted else looks_like_sql(value):
                yield element, all_at(re.sub(r"\r\n?", "\n", value), element.line)
        children = element.children()
        has_text = any(isinstance(part, MappedText) and part.text.strip() for part in element.content)
        if element.name in self.wanted if self.wanted else has_text:
            text = self._text(element, ())
            if self.wanted or looks_like_sql(text.text):
                yield element, text
                children = [child for child in children if child.name in _NOT_STATEMENT_PARTS]
        for child in children:
            yield from self.passages(child)

    def _text(self, element: _Element, including: tuple[str | None, ...]) -> MappedText:
        """Return an element's text with every optional part of a mapper's statement, as any of them may run."""
        attributes = element.attributes
        if element.name == "include":
            name = attributes.get("refid", "")
            key = name if name in self.shared else name.rpartition(".")[2]
            if key not in self.shared or key in including or len(including) > 3:
                return all_at(f" ${{{name}}} ", element.line)
            if (identity := id(self.shared[key])) not in self.included:
                self.included[identity] = self._text(self.shared[key], (*including, key))
            return self.included[identity]
        parts = (
            part for part in element.content if isinstance(part, MappedText) or part.name not in _NOT_STATEMENT_PARTS
        )
        text = joined(
            (part if isinstance(part, MappedText) else self._text(part, including) for part in parts), MAX_PASSAGE
        )
        keyword = element.name.upper() if element.name in ("where", "set") else ""
        if keyword or element.name == "trim":
            text = text.then(edited(text.text, ((*match.span(), "") for match in _LOOSE_ENDS.finditer(text.text))))
        opening = keyword or attributes.get("prefix") or attributes.get("open", "")
        closing = attributes.get("suffix") or attributes.get("close", "")
        return joined([all_at(f" {opening} ", element.line), text, all_at(f" {closing} ", text.lines[-1])])
