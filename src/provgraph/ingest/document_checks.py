"""Checks what a pipeline says of a document, while the caller can still be told what is wrong with it."""

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence

from provgraph.model.errors import UsageError
from provgraph.model.pipeline_events import Datum, Json, Property, Version
from provgraph.model.property_paths import segments
from provgraph.model.secrets import masked_address

MAX_NAME_LENGTH = 10_000
_LIKE_A_NAMESPACE = re.compile(r"[\w -]+")

Address = str | os.PathLike[str] | tuple[str, str]  # a URI, or a namespace and a URI
Paths = str | Sequence[str]
Origins = Paths | Mapping[Address, Paths] | None


def text(value: object, what: str) -> str:
    if not isinstance(value, str) or not value:
        raise UsageError(f"{what} must be text, and not empty. It is {value!r}.")
    if len(value) > MAX_NAME_LENGTH:
        raise UsageError(f"{what} has more than {MAX_NAME_LENGTH:,} characters, which is the limit.")
    return storable(value)


def storable(value: str) -> str:
    """Python's text may hold halves of characters, which no file or graph can."""
    return str.__str__(value) if value.isascii() else value.encode("utf-8", "backslashreplace").decode()


def document(address: Address, namespace: str, file: bool = False) -> Version:
    if isinstance(address, tuple) and len(address) == 2:
        namespace, address = text(address[0], "A namespace"), address[1]
    uri = text(os.fspath(address) if isinstance(address, os.PathLike) else address, "A URI")
    return Version(namespace, masked_address(uri) if "://" in uri else uri, 0, file)


def documents(addresses: Address | Iterable[Address] | None, namespace: str, file: bool = False) -> tuple[Version, ...]:
    """A tuple here is a list of URIs, like any other. A pair of namespace and URI goes inside one."""
    if isinstance(addresses, str | os.PathLike):
        addresses = [addresses]
    if isinstance(addresses, tuple) and len(addresses) == 2 and _LIKE_A_NAMESPACE.fullmatch(str(addresses[0])):
        raise UsageError(f"{addresses!r} could be two URIs, or a namespace and one. Put the sources in a list.")
    if not isinstance(addresses or (), Iterable):
        raise UsageError(f"The sources must be a list of URIs. They are {addresses!r}.")
    return tuple(dict.fromkeys(document(address, namespace, file) for address in addresses or ()))


def properties(
    sources: Sequence[Version],
    origins: Mapping[str, Origins],
    rules: Mapping[str, str],
    values: Mapping[str, object],
    attributes: Mapping[str, Mapping[str, object]],
) -> tuple[Property, ...]:
    """One for each name in any of the mappings."""
    given = {"properties": origins, "rules": rules, "values": values, "attributes": attributes}
    for argument, mapping in given.items():
        if not isinstance(mapping, Mapping):
            raise UsageError(f"`{argument}` must be a dictionary by property name. It is {mapping!r}.")
    found: dict[tuple[str, ...], Property] = {}
    for name in dict.fromkeys(name for mapping in given.values() for name in mapping):
        own = attributes.get(name) or {}
        if not isinstance(own, Mapping):
            raise UsageError(
                f'`attributes` goes by property, as in {{"{name}": {{"confidence": 0.9}}}}. It has {own!r}.'
            )
        one = Property(
            text(name, "A property's name"),
            _sources_of(name, origins[name], sources) if name in origins else None,
            text(rules[name], "A rule") if name in rules else None,
            _datum(values[name]) if name in values else None,
            tuple((text(key, "An attribute's name"), _attribute(value)) for key, value in own.items()),
        )
        if (other := found.setdefault(segments(one.name), one)) is not one:
            raise UsageError(f'"{other.name}" and "{name}" are the same property.')
    return tuple(found.values())


def _sources_of(name: str, origins: Origins, sources: Sequence[Version]) -> tuple[tuple[int, str], ...]:
    if not origins:
        return ()
    if not isinstance(origins, Mapping):
        if len(sources) != 1:
            raise UsageError(
                f'The document has {len(sources)} sources, so say which one feeds "{name}": {{source URI: path}}.'
                if sources
                else f'"{name}" has a path, but the document has no source for it to be in.'
            )
        return _paths(0, origins)
    return tuple(
        pair for address, paths in origins.items() for pair in _paths(_position(name, address, sources), paths)
    )


def _position(name: str, address: Address, sources: Sequence[Version]) -> int:
    wanted = document(address, "")
    positions = [
        n for n, one in enumerate(sources) if one.uri == wanted.uri and wanted.namespace in ("", one.namespace)
    ]
    if len(positions) != 1:
        cause = (
            "is in several namespaces. Give (namespace, URI)" if positions else "is not among the document's sources"
        )
        raise UsageError(f'"{name}" is said to come from {wanted.uri}, which {cause}.')
    return positions[0]


def _paths(position: int, paths: Paths) -> tuple[tuple[int, str], ...]:
    several = paths if isinstance(paths, list | tuple) else [paths]
    return tuple(dict.fromkeys((position, text(path, "A path")) for path in several))


def _datum(value: object) -> Datum:
    if isinstance(value, str):
        return storable(value)
    if isinstance(value, float):
        return float(value)
    if isinstance(value, bool) or (type(value) is int and abs(value) < 2**63):
        return value
    try:
        return Json(storable(json.dumps(value, ensure_ascii=False, default=str)))
    except (TypeError, ValueError, RecursionError) as error:
        raise UsageError(f"A value cannot be written as JSON: {error}.") from None


def _attribute(value: object) -> Datum:
    datum = _datum(value)
    return storable(datum) if isinstance(datum, Json) else datum
