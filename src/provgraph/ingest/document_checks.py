"""Validates what a pipeline records of a document, while the caller can still be told what is wrong."""

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache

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
    """Return a value that must be text. `what` names it in errors."""
    if not isinstance(value, str) or not value:
        raise UsageError(f"{what} must be text, and not empty. It is {value!r}.")
    if len(value) > MAX_NAME_LENGTH:
        raise UsageError(f"{what} has more than {MAX_NAME_LENGTH:,} characters, which is the limit.")
    return storable(value)


def storable(value: str) -> str:
    """Escape lone surrogates, which Python's text may hold and no file or graph can."""
    return str.__str__(value) if value.isascii() else value.encode("utf-8", "backslashreplace").decode()


def document(address: Address, namespace: str, file: bool = False) -> Version:
    if type(address) is not str:  # nearly all are, and testing for a path is slow
        if isinstance(address, tuple) and len(address) == 2:
            namespace, address = text(address[0], "A namespace"), address[1]
        address = os.fspath(address) if isinstance(address, os.PathLike) else address
    uri = text(address, "A URI")
    return Version(namespace, masked_address(uri) if "://" in uri else uri, 0, file)


def documents(addresses: Address | Iterable[Address] | None, namespace: str, file: bool = False) -> tuple[Version, ...]:
    """Return the documents at some addresses. A tuple is a list of URIs, so put (namespace, URI) in a list."""
    if type(addresses) is list and len(addresses) == 1:
        return (document(addresses[0], namespace, file),)
    if isinstance(addresses, str | os.PathLike):
        return (document(addresses, namespace, file),)
    if is_ambiguous_pair(addresses):
        raise UsageError(f"{addresses!r} could be two URIs, or a namespace and one. Put the sources in a list.")
    if not isinstance(addresses or (), Iterable):
        raise UsageError(f"The sources must be a list of URIs. They are {addresses!r}.")
    return tuple(dict.fromkeys(document(address, namespace, file) for address in addresses or ()))


def plain_properties(sources: Sequence[Version], origins: Mapping[str, Origins]) -> tuple[Property, ...]:
    """Return the `properties` of a document that has no rules, values or attributes."""
    if len(sources) == 1 and type(origins) is dict:
        entries = [(name, tuple(paths) if type(paths) is list else paths) for name, paths in origins.items()]
        with suppress(TypeError):  # it names a source, so it is for this document alone
            return _from_any_source(tuple(entries))
    return properties(sources, origins, {}, {}, {})


@lru_cache(maxsize=256)
def _from_any_source(origins: tuple[tuple[str, Origins], ...]) -> tuple[Property, ...]:
    """Check the mapping of a document with one source. A step mostly repeats its mapping, so this is done once."""
    if any(isinstance(paths, Mapping) for _, paths in origins):
        raise TypeError
    return properties([Version("", "")], dict(origins), {}, {}, {})


def is_ambiguous_pair(addresses: object) -> bool:
    """Return whether something could be two URIs, or a namespace and one."""
    return isinstance(addresses, tuple) and len(addresses) == 2 and bool(_LIKE_A_NAMESPACE.fullmatch(str(addresses[0])))


def properties(
    sources: Sequence[Version],
    origins: Mapping[str, Origins],
    rules: Mapping[str, str],
    values: Mapping[str, object],
    attributes: Mapping[str, Mapping[str, object]],
) -> tuple[Property, ...]:
    """Return a property for each name in any of the mappings."""
    given = {"properties": origins, "rules": rules, "values": values, "attributes": attributes}
    for argument, mapping in given.items():
        if not isinstance(mapping, Mapping):
            raise UsageError(f"`{argument}` must be a dictionary by property name. It is {mapping!r}.")
    by_path: dict[tuple[str, ...], Property] = {}
    for name in dict.fromkeys(name for mapping in given.values() for name in mapping):
        extras = attributes.get(name) or {}
        if not isinstance(extras, Mapping):
            raise UsageError(
                f'`attributes` goes by property, as in {{"{name}": {{"confidence": 0.9}}}}. It has {extras!r}.'
            )
        entry = Property(
            text(name, "A property's name"),
            _sources_of(name, origins[name], sources) if name in origins else None,
            text(rules[name], "A rule") if name in rules else None,
            _datum(values[name]) if name in values else None,
            tuple((text(key, "An attribute's name"), _attribute(value)) for key, value in extras.items()),
        )
        if (other := by_path.setdefault(segments(entry.name), entry)) is not entry:
            raise UsageError(f'"{other.name}" and "{name}" are the same property.')
    return tuple(by_path.values())


def _sources_of(name: str, origins: Origins, sources: Sequence[Version]) -> tuple[tuple[int, str], ...]:
    """Return the position of each source that feeds a property, with the path in it."""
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
        n for n, source in enumerate(sources) if source.uri == wanted.uri and wanted.namespace in ("", source.namespace)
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
