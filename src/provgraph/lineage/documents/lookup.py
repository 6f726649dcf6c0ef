"""Finds documents and their properties by name."""

import re
from collections.abc import Iterator

from provgraph.index.documents import documents_named
from provgraph.index.rows import search_key
from provgraph.lineage.documents.cards import latest_versions
from provgraph.lineage.objects import Objects
from provgraph.lineage.templates import run
from provgraph.model.errors import UnknownNameError
from provgraph.model.property_paths import segments
from provgraph.records.documents.names import in_version, number_of, property_iri
from provgraph.records.terms import dataset_iri

_MAX_SPLITS = 50


def matches(objects: Objects, name: str) -> Iterator[tuple[bool, bool, str]]:
    """Whether only its ending matches, whether its case differs, and the IRI, for each document or property.

    The name is a URI or an ending of one, then perhaps `@` and a version, then perhaps `.` or `#` and a property.
    """
    marks = [match.start() for match in re.finditer(r"[.#]", name) if match.start()][:_MAX_SPLITS]
    splits = [(name, None), *((name[:mark], name[mark + 1 :]) for mark in reversed(marks))]
    readings: list[tuple[str, int | None, str | None]] = []
    for uri, path in splits:
        readings.append((uri, None, path))
        if pinned := re.fullmatch(r"(.+)@([0-9]{1,9})", uri, re.DOTALL):
            readings.append((pinned.group(1), int(pinned.group(2)), path))
    # Many URIs may end alike, so whole ones are tried first.
    uris = {uri for uri, _, _ in readings}
    exact = {document for _, document in run(objects.graphs, "internal/documents-at", "uri", uris, text=True)}
    known = latest_versions(objects.graphs, exact or documents_named(objects.index, uris)).values()
    for typed, number, path in readings:  # the longest URI that exists is the one that is meant
        found = [(uri, latest) for _, uri, latest in known if _ends_with(uri, typed)]
        documents = {uri for uri, latest in found if number_of(latest) is not None}
        found = [(uri, latest) for uri, latest in found if number_of(latest) is not None or uri not in documents]
        if found:
            yield from _in_documents(objects, found, typed, number, path)
            return


def _ends_with(uri: str, typed: str) -> bool:
    whole, ending = (search_key(text).replace("\\", "/") for text in (uri, typed))
    return whole == ending or whole.endswith(ending if ending.startswith("/") else "/" + ending)


def _in_documents(
    objects: Objects, found: list[tuple[str, str]], typed: str, number: int | None, path: str | None
) -> Iterator[tuple[bool, bool, str]]:
    for uri, latest in found:
        version = latest if number is None else in_version(latest, number)
        objects.fetch([version])
        if not objects.has(version):
            continue
        if number is not None:
            objects.pinned.add(version)
        iri = version if path is None else _property(objects, version, path, search_earlier=number is None)
        if iri is not None:
            yield search_key(uri) != search_key(typed), not uri.endswith(typed), iri


def _property(objects: Objects, version: str, path: str, search_earlier: bool) -> str | None:
    """One that this version lacks may still be known from an earlier one, which other documents rest on."""
    iri = property_iri(version, path)
    card = objects.cards[version]
    if iri in card["columns"]:
        return iri
    wanted = tuple(map(search_key, segments(path)))
    alike = [own for own, name in card["columns"].items() if tuple(map(search_key, segments(name))) == wanted]
    if len(alike) == 1:
        return alike[0]
    earlier = [in_version(iri, number) for number in range(card["version"] or 0)] if search_earlier else []
    objects.fetch(earlier)
    if card["written"] and not any(map(objects.has, earlier)):
        return None
    if not any(map(objects.has, earlier)):
        objects.assumed.add(iri)
    card["columns"][iri] = path  # not recorded at this granularity, so it is traced with its document
    return iri


def borrow_property(objects: Objects, iri: str) -> bool:
    """A trace also passes a property in versions that said nothing of it. Its name is that in another version."""
    card = objects.cards.get(dataset_iri(iri))
    if card is None or card.get("latest") is None:
        return False
    others = [in_version(iri, number) for number in range((card["latest"] or 0) + 1)]
    objects.fetch(others)
    known = next(filter(objects.has, others), None)
    if known is not None:
        card["columns"][iri] = objects.cards[dataset_iri(known)]["columns"][known]
    return known is not None


def unknown_property(objects: Objects, name: str, namespace: str | None) -> UnknownNameError | None:
    """The error for a name that starts with a document's."""
    for mark in reversed([match.start() for match in re.finditer(r"[.#@]", name)][:_MAX_SPLITS]):
        for *_, iri in matches(objects, name[:mark]):
            one = objects[iri]
            if one.column is None and namespace in (None, one.namespace):
                if name[mark] == "@":
                    return UnknownNameError(f"{one.dataset} has no such version. Its latest is {one.version}.")
                names = sorted(objects.cards[iri]["columns"].values())
                message = f'{one.dataset} has no property "{name[mark + 1 :]}". These are recorded: {", ".join(names)}.'
                return UnknownNameError(message, [f"{one.dataset}.{known}" for known in names])
    return None
