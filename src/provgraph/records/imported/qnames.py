"""Splits IRIs into the qualified names that PROV-XML, PROV-JSON and PROV-N need."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache

from lxml import etree

from provgraph.model.prov import PG, PROV, XSD
from provgraph.readers.prov.own_xml import ESCAPED
from provgraph.readers.prov.provxml import XSI

# Letters that every edition of XML allows in a name.
_START = "A-Za-z_\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u0131\u0391-\u03a1\u03a3-\u03ce\u0410-\u044f\u05d0-\u05ea\u3041-\u3094\u30a1-\u30fa\u4e00-\u9fa5"  # noqa: E501
NCNAME = re.compile(f"[{_START}][{_START}0-9.-]*")
_NAME_CHARACTERS = re.compile(f"[{_START}0-9.-]*")
_TO_ESCAPE = re.compile(f"^[^{_START}]|[^{_START}0-9.-]|_(?=x[0-9A-F]{{4}})")
_LOOKALIKE = re.compile("_(?=x[0-9A-F]{4})")
_PREFIX = re.compile(r"(?!xml|default$)[A-Za-z]([\w.-]*[\w-])?", re.IGNORECASE | re.ASCII)
_SCHEME = re.compile("[A-Za-z][A-Za-z0-9+.-]*:")
_RESERVED = (XSD[:-1], XSI, PROV[:-1], "http://www.w3.org/XML/1998/namespace", "http://www.w3.org/2000/xmlns/")
_FIXED = {PROV: "prov", XSD: "xsd"}


def escaped(text: str, only_lookalikes: bool = False) -> str:
    """Return text as an XML name, with `_xHHHH_` for each character that a name cannot hold.

    >>> escaped("1/a")
    '_x0031__x002F_a'
    """
    return (_LOOKALIKE if only_lookalikes else _TO_ESCAPE).sub(_escape, text)


def _escape(match: re.Match[str]) -> str:
    code = ord(match.group())
    return f"_x{code:04X}_" if code <= 0xFFFF else f"_x{code:08X}_"


@lru_cache(maxsize=4096)
def declarable(namespace: str) -> bool:
    """Return whether XML parsers accept an IRI as an ordinary namespace."""
    if namespace in (*_RESERVED, ESCAPED) or "&" in namespace or not _SCHEME.match(namespace):
        return False
    try:
        etree.QName(etree.Element("a", nsmap={"a": namespace}))
    except ValueError:
        return False
    return namespace.isascii() and not re.search(r"""[\s"<>\\^`{|}]|%(?![0-9A-Fa-f]{2})""", namespace)


class Names:
    """Splits IRIs, under a document's own prefixes where it can, and remembers which prefixes were needed."""

    def __init__(self, prefixes: Iterable[tuple[str, str]]) -> None:
        self.used: dict[str, str] = {}  # namespaces by prefix
        self._prefixes = dict(_FIXED)  # by namespace
        self._taken = {"prov", "xsd", "xsi"}
        self.given = {prefix: namespace for namespace, prefix in _FIXED.items()}
        self.declare((("pg", PG), *prefixes))

    def declare(self, prefixes: Iterable[tuple[str, str]]) -> None:
        for prefix, namespace in prefixes:
            if namespace not in self._prefixes and declarable(namespace):
                self._bind(namespace, prefix)
                self.given |= {self._prefixes[namespace]: namespace} if namespace != PG else {}
        self._lengths = sorted({len(PG), *map(len, self.given.values())}, reverse=True)

    def _bind(self, namespace: str, wanted: str) -> None:
        number = len(self._taken)
        while wanted in self._taken or not _PREFIX.fullmatch(wanted):
            wanted, number = f"ns{number - 3}", number + 1
        self._prefixes[namespace] = wanted
        self._taken.add(wanted)

    def qualified(self, namespace: str, local: str) -> str:
        """Return `prefix:local`, choosing a prefix for the namespace if it has none."""
        if namespace not in self._prefixes:
            self._bind(namespace, "escaped" if namespace == ESCAPED else "")
        self.used[self._prefixes[namespace]] = namespace
        return f"{self._prefixes[namespace]}:{local}"

    def declared(self, iri: str, fits: Callable[[str], object]) -> tuple[str, str] | None:
        """Split an IRI at one of the document's namespaces, if that leaves a local part that `fits`."""
        length = next((n for n in self._lengths if iri[:n] in self._prefixes and n < len(iri) and fits(iri[n:])), None)
        return None if length is None else (iri[:length], iri[length:])

    def as_qname(self, iri: str) -> tuple[str, str] | None:
        """Split an IRI into a valid QName, if possible: `urn:uuid:7fa2` can be `urn:uuid:7` and `fa2`."""
        if split := self.declared(iri, NCNAME.fullmatch):
            return split
        ending = _NAME_CHARACTERS.match(iri[::-1])
        start = len(iri) - (ending.end() if ending else 0)
        start += 2 * (iri[start - 1 : start] == "%")
        local = NCNAME.search(iri, start)
        return (iri[: local.start()], local.group()) if local and declarable(iri[: local.start()]) else None

    def as_written(self, iri: str) -> tuple[str, str] | None:
        """Split an IRI with any local part, which PROV libraries read though XML Schema does not."""
        if split := self.declared(iri, lambda local: not local.startswith("//")):
            return split
        cuts = [match.end() for match in re.finditer("[/#:]", iri[:-1])]
        cut = next((cut for cut in (*cuts[:-9:-1], *cuts[:3]) if declarable(iri[:cut])), None)
        return None if cut is None or iri.startswith("//", cut) else (iri[:cut], iri[cut:])
