"""What the current graph needs where some of a document's records have been pruned."""

from collections.abc import Sequence

from provgraph.index.documents import naming_quads
from provgraph.index.rows import current_quad
from provgraph.model.pipeline_events import Match, Removal, Version, Write
from provgraph.records.documents.names import numbered
from provgraph.records.events import Encoded, Header
from provgraph.records.terms import PG


def named_versions(event: object) -> tuple[Version, ...]:
    if isinstance(event, Write):
        return (event.version, *event.sources)
    if isinstance(event, Removal):
        return (event.version,)
    return event.versions if isinstance(event, Match) else ()


def changes(records: Sequence[Encoded], gaps: Sequence[Header]) -> tuple[set[str], set[str]]:
    """The quads to remove, and more facts.

    Any record may now be the first to name a document. A pruned version still counts as a version, or the lineage of
    the one before it would pass for today's.
    """
    facts = {quad for record in records for version in named_versions(record.event) for quad in naming_quads(version)}
    versions = [(gap.document, gap.version) for gap in gaps if gap.document and gap.version]
    facts.update(_latest(document, number) for document, number in versions)
    return {_latest(document, number - 1) for document, number in versions}, facts


def _latest(document: str, number: int) -> str:
    return current_quad(document, PG + "latestVersion", f"<{numbered(document, number)}>")
