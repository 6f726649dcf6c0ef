"""Finds the objects of an export's folders by name, through shortcuts, and in the exports near it."""

import glob
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from provgraph.model.errors import InputError
from provgraph.readers.etl.findings import Findings
from provgraph.readers.files.safe_xml import Element
from provgraph.readers.files.xml import line_of, parse, root_name

_Objects = dict[tuple[str, str, str], list[Element]]  # by folder, kind and name


def key_of(element: Element, attribute: str = "NAME") -> str:
    """Return an attribute in lower case, as PowerCenter ignores the case of names."""
    return element.get(attribute, "").lower()


def attributes_of(elements: Iterable[Element]) -> dict[str, str]:
    """Return the attributes that have a value, by name in lower case."""
    attributes = (child for element in elements for child in element.iterchildren("TABLEATTRIBUTE", "ATTRIBUTE"))
    return {key_of(attribute): value for attribute in attributes if (value := attribute.get("VALUE", "").strip())}


class RepositoryObject(NamedTuple):
    name: str  # the object's, and not that of a shortcut to it
    element: Element | None  # None where the export leaves it out


class Repository:
    def __init__(self, root: Element, findings: Findings) -> None:
        self.folders = list(root.iter("FOLDER"))
        self._findings = findings
        self._objects = _objects_of(root)
        self._others: dict[str, _Objects] = {}  # of the exports near it, by path

    def find(self, user: Element, kind: str, name: str, database: str = "") -> RepositoryObject:
        """Return the object that an element refers to. Only sources may share a name, in different `database`s."""
        folder = next((key_of(ancestor) for ancestor in user.iterancestors("FOLDER")), "")
        for _ in range(2):  # a shortcut cannot lead to another
            key = folder, kind, name.lower()
            if key not in self._objects:
                self._load_from_nearby(key, line_of(user))
            alike = self._objects[key]
            element = next((candidate for candidate in alike if key_of(candidate, "DBDNAME") == database.lower()), None)
            element = alike[0] if element is None and alike else element
            if element is None or element.tag != "SHORTCUT":
                return RepositoryObject(name, element)
            folder, name = key_of(element, "FOLDERNAME"), element.get("REFOBJECTNAME", name)
            database = element.get("REFERENCEDDBD", "")
        return RepositoryObject(name, None)

    def _load_from_nearby(self, key: tuple[str, str, str], line: int) -> None:
        """Load an object from the export that is named after it, or else from one beside this.

        It takes the line of the element that uses it.
        """
        self._objects[key], name = [], key[2]
        word = name.encode() if name.isascii() else b""
        for pattern in (f"**/{glob.escape(name)}.xml", f"../*/{glob.escape(name)}.xml", "*.xml"):
            holders = []
            with suppress(InputError):  # too many to search: the object is reported as missing
                files = self._findings.source.nearby(pattern).items()
                likely = ((path, content) for path, content in files if word in content.replace(b"\0", b"").lower())
                holders = [path for path, content in likely if key in self._objects_in(path, content, line)]
            if holders:
                self._objects = self._others[holders[0]] | {
                    known: elements for known, elements in self._objects.items() if elements
                }
                which = f", the first of {len(holders)} exports that have it" * (len(holders) > 1)
                self._findings.notes[f"{self._objects[key][0].get('NAME')} is read from {holders[0]}{which}."] = None
                return

    def _objects_in(self, path: str, content: bytes, line: int) -> _Objects:
        if path not in self._others:
            self._others[path] = {}
            if root_name(content).upper() == "POWERMART":
                with suppress(InputError):  # its own load reports that
                    root = parse(content)
                    for element in root.iter("*"):
                        element.sourceline = min(line, 65534)  # type: ignore[assignment]
                    self._others[path] = _objects_of(root)
        return self._others[path]


def _objects_of(root: Element) -> _Objects:
    objects: _Objects = {}
    for folder in root.iter("FOLDER"):
        for element in folder:
            kind = element.get("OBJECTTYPE", "").upper() if element.tag == "SHORTCUT" else str(element.tag)
            objects.setdefault((key_of(folder), kind, key_of(element)), []).append(element)
    return objects
