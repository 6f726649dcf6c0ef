"""Finds documents and their properties by name."""

import re
from collections.abc import Iterator

from provgraph.index.documents import documents_named
from provgraph.index.rows import search_key
from provgraph.lineage.documents.versions import latest_versions
from provgraph.lineage.objects import Objects
from provgraph.lineage.templates import run
from provgraph.model.errors import UnknownNameError
from provgraph.model.property_paths import segments
from provgraph.records.documents.names import in_version, number_of, property_iri
from provgraph.records.terms import dataset_iri

_MAX_SPLITS = 50


def matches(objects: Objects, name: str) -> Iterator[tuple[bool, bool, str]]:
    """Yield each matching document or property: whether only its ending matches, whether its case differs, and its IRI.

    The name is a URI or an ending of one, then optionally `@` and a version, then optionally `.` or `#` and a property.
    """
    separators = [match.start() for match in re.finditer(r"[.#]", name) if match.start()][:_MAX_SPLITS]
    splits = [(name, None), *((name[:position], name[position + 1 :]) for position in reversed(separators))]
    parses: list[tuple[str, int | None, str | None]] = []
    for uri, path in splits:
        parses.append((uri, None, path))
        if pinned := re.fullmatch(r"(.+)@([0-9]{1,9})", uri, re.DOTALL):
            parses.append((pinned.group(1), int(pinned.group(2)), path))
    # Many URIs may end alike, so whole ones are tried first.
    uris = {uri for uri, _, _ in parses}
    exact = {document for _, document in run(objects.graphs, "internal/documents-at", "uri", uris, text=True)}
    known = latest_versions(objects.graphs, exact or documents_named(objects.index, uris)).values()
    for typed, number, path in parses:  # the longest URI that exists is the one that is meant
        candidates = [(uri, latest) for _, uri, latest in known if _ends_with(uri, typed)]
        documents = {uri for uri, latest in candidates if number_of(latest) is not None}
        candidates = [
            (uri, latest) for uri, latest in candidates if number_of(latest) is not None or uri not in documents
        ]
        if candidates:
            yield from _in_documents(objects, candidates, typed, number, path)
            return


def _ends_with(uri: str, typed: str) -> bool:
    whole, ending = (search_key(text).replace("\\", "/") for text in (uri, typed))
    return whole == ending or whole.endswith(ending if ending.startswith("/") else "/" + ending)


def _in_documents(
    objects: Objects, candidates: list[tuple[str, str]], typed: str, number: int | None, path: str | None
) -> Iterator[tuple[bool, bool, str]]:
    for uri, latest in candidates:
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
    """Return a property's IRI in a version. One that the version lacks may be known from an earlier version."""
    iri = property_iri(version, path)
    row = objects.datasets[version]
    if iri in row["columns"]:
        return iri
    wanted = tuple(map(search_key, segments(path)))
    alike = [column for column, name in row["columns"].items() if tuple(map(search_key, segments(name))) == wanted]
    if len(alike) == 1:
        return alike[0]
    earlier = [in_version(iri, number) for number in range(row["version"] or 0)] if search_earlier else []
    objects.fetch(earlier)
    if row["written"] and not any(map(objects.has, earlier)):
        return None
    if not any(map(objects.has, earlier)):
        objects.assumed.add(iri)
    row["columns"][iri] = path  # not recorded at this granularity, so it is traced with its document
    return iri


def borrow_property(objects: Objects, iri: str) -> bool:
    """Name a property after another version's, and return whether one has it.

    A trace also passes a property in versions that did not describe it.
    """
    row = objects.datasets.get(dataset_iri(iri))
    if row is None or row.get("latest") is None:
        return False
    others = [in_version(iri, number) for number in range((row["latest"] or 0) + 1)]
    objects.fetch(others)
    known = next(filter(objects.has, others), None)
    if known is not None:
        row["columns"][iri] = objects.datasets[dataset_iri(known)]["columns"][known]
    return known is not None


def unknown_property(objects: Objects, name: str, namespace: str | None) -> UnknownNameError | None:
    """Return the error for an unknown name that starts with a document's, or None if it does not."""
    for position in reversed([match.start() for match in re.finditer(r"[.#@]", name)][:_MAX_SPLITS]):
        for *_, iri in matches(objects, name[:position]):
            document = objects[iri]
            if document.column is None and namespace in (None, document.namespace):
                if name[position] == "@":
                    return UnknownNameError(
                        f"{document.dataset} has no such version. Its latest is {document.version}."
                    )
                names = sorted(objects.datasets[iri]["columns"].values())
                path = name[position + 1 :]
                message = f'{document.dataset} has no property "{path}". These are recorded: {", ".join(names)}.'
                return UnknownNameError(message, [f"{document.dataset}.{known}" for known in names])
    return None
