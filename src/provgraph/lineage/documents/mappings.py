"""Finds the writes that share a mapping."""

from collections.abc import Collection

from provgraph.lineage.templates import bind, bundled_text
from provgraph.model.pipeline_events import Write
from provgraph.records.documents.mappings import mapping_of
from provgraph.records.documents.names import version_iri
from provgraph.records.terms import Iri
from provgraph.storage.oxigraph import Graphs


def other_users(graphs: Graphs, writes: Collection[Write]) -> set[str]:
    """Return versions, other than those of `writes`, whose records keep the mappings of `writes` in use.

    There is one for each mapping in each graph that would still need it without `writes`.
    """
    versions = {version_iri(write.version) for write in writes}
    uses = {(Iri(write.execution.id), mapping_of(write.properties).id) for write in writes if write.properties}
    queries = [bind(bundled_text("internal/mapping-users"), {"job": [job], "mapping": [iri]}) for job, iri in uses]
    queries += {bind(bundled_text("internal/list-users"), {"list": [iri]}) for _, iri in uses}
    users: set[str] = set()
    for query in queries:
        found = {version for (version,) in graphs.select(f"{query}LIMIT {len(versions) + 1}")}
        users.update(sorted(found - versions)[:1])
    return users
