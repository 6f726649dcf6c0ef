"""The objects of an export's folders, found by name and through shortcuts."""

from collections.abc import Iterable
from typing import NamedTuple

from provgraph.readers.prov.safe_xml import Element


def key_of(element: Element, attribute: str = "NAME") -> str:
    """PowerCenter ignores the case of names."""
    return element.get(attribute, "").lower()


def attributes_of(elements: Iterable[Element]) -> dict[str, str]:
    """Those that have a value, by name in lower case."""
    found = (one for element in elements for one in element.iterchildren("TABLEATTRIBUTE", "ATTRIBUTE"))
    return {key_of(one): value for one in found if (value := one.get("VALUE", "").strip())}


class Found(NamedTuple):
    name: str  # its own, and not that of a shortcut to it
    element: Element | None  # None where the export leaves it out


class Repository:
    def __init__(self, root: Element) -> None:
        self.folders = list(root.iter("FOLDER"))
        self._objects: dict[tuple[str, str, str], list[Element]] = {}
        for folder in self.folders:
            for element in folder:
                kind = element.get("OBJECTTYPE", "").upper() if element.tag == "SHORTCUT" else str(element.tag)
                self._objects.setdefault((key_of(folder), kind, key_of(element)), []).append(element)

    def find(self, user: Element, kind: str, name: str, database: str = "") -> Found:
        """The object that an element means. Only sources may share a name, in different `database`s."""
        folder = next((key_of(one) for one in user.iterancestors("FOLDER")), "")
        for _ in range(2):  # a shortcut cannot lead to another
            alike = self._objects.get((folder, kind, name.lower()), [])
            element = next((one for one in alike if key_of(one, "DBDNAME") == database.lower()), None)
            element = alike[0] if element is None and alike else element
            if element is None or element.tag != "SHORTCUT":
                return Found(name, element)
            folder, name = key_of(element, "FOLDERNAME"), element.get("REFOBJECTNAME", name)
            database = element.get("REFERENCEDDBD", "")
        return Found(name, None)
