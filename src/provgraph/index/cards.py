"""What is known of a dataset, or of one version of a document, to show it and to find it."""

from typing import NotRequired, TypedDict

from provgraph.index.merge_edges import pooled
from provgraph.index.rows import MARKS


class Card(TypedDict):
    namespace: str
    parts: list[str]
    spellings: list[list[str]]  # every way in which a job names it
    type: str
    columns: dict[str, str]  # names by IRI
    descriptions: NotRequired[dict[str, str]]  # its own and its columns', by IRI
    tags: NotRequired[dict[str, list[str]]]  # likewise; those that files give
    owners: NotRequired[dict[str, list[str]]]
    also_in: NotRequired[list[str]]  # the namespaces of its symlinks
    # Only of a document's version:
    written: NotRequired[list[str]]  # the properties that its own step described; the others are only read later
    version: NotRequired[int | None]
    latest: NotRequired[int | None]
    removed: NotRequired[str | None]


def joined(first: Card, second: Card) -> Card:
    """One dataset as two spaces know it. The one that defines it spells it."""
    if first["type"] == "dataset" and second["type"] != "dataset":
        first, second = second, first
    card = first.copy()
    card["spellings"] = first["spellings"] + [one for one in second["spellings"] if one not in first["spellings"]]
    card["columns"] = first["columns"] | second["columns"] | first["columns"]
    card["descriptions"] = second.get("descriptions", {}) | first.get("descriptions", {})
    for marks in MARKS:
        card[marks] = pooled(pair for one in (first, second) for pair in one.get(marks, {}).items())
    card["also_in"] = sorted({*first.get("also_in", ()), *second.get("also_in", ())})
    return card
