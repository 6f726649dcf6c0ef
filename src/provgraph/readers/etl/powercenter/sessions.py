"""What a session sets for the instances of its mapping: connections, files and overrides."""

from collections.abc import Iterator, Sequence
from copy import copy
from typing import NamedTuple

from provgraph.readers.etl.powercenter.parameters import Parameters
from provgraph.readers.etl.powercenter.repository import attributes_of, key_of
from provgraph.readers.prov.safe_xml import Element

SOURCE, TARGET = "source definition", "target definition"

Key = tuple[str, str]


def instance_key(name: str, kind: str) -> Key:
    """A source and a target may have one name."""
    return name.lower(), kind.lower() if kind.lower() in (SOURCE, TARGET) else ""


class SessionConnection(NamedTuple):
    """A connection, as a session names it."""

    name: str = ""
    product: str = ""


class Session:
    """`layers` are the session, then its instance in a workflow, which overrides it. A bare mapping has none."""

    def __init__(self, layers: Sequence[Element], parameters: Parameters) -> None:
        self.parameters = parameters
        self.attributes = attributes_of(layers)
        self._partition = 0
        self._parts: dict[Key, list[Element]] = {}
        for layer in layers:
            for part in layer.iterchildren("SESSTRANSFORMATIONINST", "SESSIONEXTENSION"):
                key = instance_key(part.get("SINSTANCENAME", ""), part.get("TRANSFORMATIONTYPE", ""))
                self._parts.setdefault(key, []).append(part)

    def overrides(self, key: Key) -> dict[str, str]:
        parts = self._parts.get(key, [])
        own = (one for part in parts for one in part.findall("PARTITION")[self._partition :][:1] if self._partition)
        return attributes_of([*(one for part in parts for one in (*part.findall("PARTITION")[:1], part)), *own])

    def partitions(self) -> Iterator["Session"]:
        """The session as its first partition runs it, and as each other does that has overrides of its own."""
        listed = (part.findall("PARTITION") for parts in self._parts.values() for part in parts)
        for number in sorted({0, *(at for some in listed for at, one in enumerate(some) if attributes_of([one]))}):
            session = copy(self)
            session._partition = number
            yield session

    def driver(self, key: Key) -> str:
        """Its reader or writer, such as `file writer`, which may differ from what the definition is."""
        part = next((one for one in self._parts.get(key, [])[::-1] if one.get("SUBTYPE")), None)
        if part is not None and any(
            "loader" in key_of(one, "CONNECTIONTYPE") for one in part.iter("CONNECTIONREFERENCE")
        ):
            return "loader"  # its file is only the way into a table
        return "" if part is None else key_of(part, "SUBTYPE")

    def connection(self, keys: Sequence[Key], default: str = "") -> SessionConnection:
        """That of the first instance which has one."""
        link = next((link for key in keys if (link := self._written(key)).name), SessionConnection(default))
        if (word := link.name.lower()) in ("$source", "$target"):
            own = self.attributes.get(f"{word} connection value") or self.parameters.value(word)
            kind = SOURCE if word == "$source" else TARGET
            link = SessionConnection(own, link.product) if own else self._only(kind)
        return SessionConnection(self.parameters.expand(link.name).rpartition(":")[2].strip(), link.product)

    def connections(self) -> dict[str, str]:
        """The product of each, by name."""
        links = [self.connection([key]) for key in self._parts]
        return {link.name: link.product for link in sorted(links, key=lambda link: link.product) if link.name}

    def _written(self, key: Key) -> SessionConnection:
        for part in self._parts.get(key, [])[::-1]:
            for one in part.iter("CONNECTIONREFERENCE"):
                name = one.get("VARIABLE") or one.get("CONNECTIONNAME")
                if name and key_of(one, "CONNECTIONTYPE") not in ("ftp", "queue"):
                    return SessionConnection(name, one.get("CONNECTIONSUBTYPE", ""))
        return SessionConnection()

    def _only(self, kind: str) -> SessionConnection:
        """Without a value, $Source and $Target are the one connection that the sources or the targets have."""
        readers = [
            instance_key(part.get("DSQINSTNAME", ""), "")
            for key, parts in self._parts.items()
            for part in parts
            if key[1] == kind
        ]
        keys = [key for key in self._parts if key[1] == kind or key in readers]
        links = {link.name: link for key in keys if (link := self._written(key)).name}
        links = {name: link for name, link in links.items() if name.lower() not in ("$source", "$target")}
        return next(iter(links.values())) if len(links) == 1 else SessionConnection()
