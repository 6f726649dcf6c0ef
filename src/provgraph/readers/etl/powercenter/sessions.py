"""Reads what a session sets for the instances of its mapping: connections, files and overrides."""

from collections.abc import Iterator, Sequence
from copy import copy
from typing import NamedTuple

from provgraph.readers.etl.powercenter.parameters import Parameters
from provgraph.readers.etl.powercenter.repository import attributes_of, key_of
from provgraph.readers.files.safe_xml import Element

SOURCE, TARGET = "source definition", "target definition"

Key = tuple[str, str]


def instance_key(name: str, kind: str) -> Key:
    """Return the key of an instance. It includes the kind for sources and targets, which may share a name."""
    return name.lower(), kind.lower() if kind.lower() in (SOURCE, TARGET) else ""


class SessionConnection(NamedTuple):
    """A connection, as a session names it."""

    name: str = ""
    product: str = ""


class Session:
    """A session's settings.

    `layers` are the session, then its instance in a workflow, which overrides it. A mapping without a session has none.
    """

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
        parts_and_first = [holder for part in parts for holder in (*part.findall("PARTITION")[:1], part)]
        current = [holder for part in parts for holder in part.findall("PARTITION")[self._partition :][:1]]
        return attributes_of(parts_and_first + current if self._partition else parts_and_first)

    def partitions(self) -> Iterator["Session"]:
        """Yield the session as its first partition runs it, then as each partition with overrides of its own does."""
        listed = (part.findall("PARTITION") for parts in self._parts.values() for part in parts)
        numbers = {at for partitions in listed for at, partition in enumerate(partitions) if attributes_of([partition])}
        for number in sorted({0, *numbers}):
            session = copy(self)
            session._partition = number
            yield session

    def driver(self, key: Key) -> str:
        """Return an instance's reader or writer, such as `file writer`. It may differ from the definition's type."""
        part = next((part for part in self._parts.get(key, [])[::-1] if part.get("SUBTYPE")), None)
        if part is not None and any(
            "loader" in key_of(reference, "CONNECTIONTYPE") for reference in part.iter("CONNECTIONREFERENCE")
        ):
            return "loader"  # its file is only the way into a table
        return "" if part is None else key_of(part, "SUBTYPE")

    def connection(self, keys: Sequence[Key], default: str = "") -> SessionConnection:
        """Return the connection of the first of these instances that has one."""
        setting = next((setting for key in keys if (setting := self._written(key)).name), SessionConnection(default))
        if (word := setting.name.lower()) in ("$source", "$target"):
            value = self.attributes.get(f"{word} connection value") or self.parameters.value(word)
            kind = SOURCE if word == "$source" else TARGET
            setting = SessionConnection(value, setting.product) if value else self._only(kind)
        return SessionConnection(self.parameters.expand(setting.name).rpartition(":")[2].strip(), setting.product)

    def connections(self) -> dict[str, str]:
        """Return the product of each connection, by name."""
        settings = sorted((self.connection([key]) for key in self._parts), key=lambda setting: setting.product)
        return {setting.name: setting.product for setting in settings if setting.name}

    def _written(self, key: Key) -> SessionConnection:
        for part in self._parts.get(key, [])[::-1]:
            for reference in part.iter("CONNECTIONREFERENCE"):
                name = reference.get("VARIABLE") or reference.get("CONNECTIONNAME")
                if name and key_of(reference, "CONNECTIONTYPE") not in ("ftp", "queue"):
                    return SessionConnection(name, reference.get("CONNECTIONSUBTYPE", ""))
        return SessionConnection()

    def _only(self, kind: str) -> SessionConnection:
        """Return the one connection that the sources or the targets have, which $Source and $Target default to."""
        readers = [
            instance_key(part.get("DSQINSTNAME", ""), "")
            for key, parts in self._parts.items()
            for part in parts
            if key[1] == kind
        ]
        keys = [key for key in self._parts if key[1] == kind or key in readers]
        connections = {setting.name: setting for key in keys if (setting := self._written(key)).name}
        connections = {
            name: setting for name, setting in connections.items() if name.lower() not in ("$source", "$target")
        }
        return next(iter(connections.values())) if len(connections) == 1 else SessionConnection()
