"""The methods of a space that follow edges and find names."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import date
from typing import Any

from provgraph.api.access import Access
from provgraph.api.frames import Listing
from provgraph.api.trace import Trace, trace_from
from provgraph.lineage import edges, history, lookup, trace
from provgraph.lineage import explain as explanations
from provgraph.lineage.bi_reports import towards_reports
from provgraph.lineage.excerpts.setting import setting_of
from provgraph.lineage.objects import Objects
from provgraph.lineage.unread.lookup import mentioning
from provgraph.lineage.unread.paths import between
from provgraph.lineage.views import View, viewing
from provgraph.lineage.walk import place_of
from provgraph.lineage.walk_edges import field_of
from provgraph.model.errors import UnknownNameError, UsageError, require_choice
from provgraph.model.field_paths import with_field
from provgraph.model.lineage import SEMANTIC
from provgraph.model.results import Change, Edge, Explanation, Found, TraceData
from provgraph.model.unread import UnreadFile
from provgraph.records.documents.names import is_versioned


class Tracing(Access):
    def lineage(
        self,
        name: str,
        control: str = "none",
        *,
        control_kind: str | None = None,
        depth: int | None = None,
        namespace: str | None = None,
        flow: str = "data",
        as_of: str | date | None = None,
        spaces: list[str] | None = None,
        certain: bool = False,
    ) -> Trace:
        """Where a column or dataset comes from: now or `as_of` a time, in this space and any other `spaces`.

        The name may go on to a field of a struct or JSON column. With `certain`, assumed edges are left out.
        """
        with self._view(as_of, spaces) as view:
            origin, field = _origin(view, name, namespace, flow)
            found = trace.trace(
                view.objects, origin, True, control, control_kind, depth, flow, field=field, certain=certain
            )
            return _trace(view, found)

    def impact(
        self,
        name: str,
        control: str = "none",
        *,
        control_kind: str | None = None,
        depth: int | None = None,
        namespace: str | None = None,
        flow: str = "data",
        as_of: str | date | None = None,
        spaces: list[str] | None = None,
        reports: bool = False,
        certain: bool = False,
    ) -> Trace:
        """What a change to a column or dataset reaches. With `reports`, only the ways that lead to a report."""
        with self._view(as_of, spaces) as view:
            origin, field = _origin(view, name, namespace, flow)
            found = trace.trace(
                view.objects, origin, False, control, control_kind, depth, flow, field=field, certain=certain
            )
            if not reports:
                return _trace(view, found)
            # An unread report may use any of what is reached, and not only what leads to other reports.
            unread = mentioning(view.objects, (node.id for node in found.nodes))
            return _trace(view, towards_reports(view.objects, found), "reports", unread)

    def path(
        self,
        source: str,
        target: str,
        control: str | None = None,
        *,
        namespace: str | None = None,
        as_of: str | date | None = None,
        spaces: list[str] | None = None,
        certain: bool = False,
    ) -> Trace:
        """A shortest way between two objects: over data if there is one, else over control too. No edges if none."""
        with self._view(as_of, spaces) as view:
            start, goal = (place_of(*_origin(view, name, namespace)) for name in (source, target))
            found = trace.path(view.objects, start, goal, control, certain)
            end = goal if found.nodes[0].id == start.iri else start
            unread = None if found.edges else between(view.objects, start.iri, goal.iri, found.control, certain)
            return _trace(view, found, with_field(view.objects[end.iri].name, field_of(end.way)), unread)

    def explain(
        self,
        name: str,
        *,
        namespace: str | None = None,
        as_of: str | date | None = None,
        spaces: list[str] | None = None,
    ) -> Explanation:
        """The processes that write an object, with their expressions, lookups and filters."""
        with self._view(as_of, spaces) as view:
            objects, (iri, field) = view.objects, _origin(view, name, namespace)
            parts = [explanations.explain(snapshot, objects, iri, field) for snapshot in view.snapshots.values()]
            processes = [process for part in parts for process in part.processes]
            remarks = objects.description(iri), list(objects.tags(iri)), list(objects.owners(iri))
            unread = _unread_fields(mentioning(objects, [iri], upstream=True))
            return Explanation(with_field(parts[0].origin, field), processes, *remarks, **unread)

    def history(self, name: str, *, namespace: str | None = None) -> list[Change]:
        """A document's versions and removals, or the revisions of the scripts that write a dataset. Oldest first."""
        with self._reading() as snapshot:
            objects = Objects(snapshot.graphs)
            return Listing(Change, history.history(snapshot, objects, lookup.find(objects, name, namespace).id))

    def edges(
        self, *, as_of: str | date | None = None, spaces: list[str] | None = None, certain: bool = False
    ) -> list[Edge]:
        """Every edge, or with `certain` those that are not assumed."""
        with self._view(as_of, spaces) as view:
            return Listing(Edge, (edge for edge in edges.all_edges(view.objects) if not (certain and edge.assumed)))

    def search(
        self,
        text: str,
        *,
        namespace: str | None = None,
        as_of: str | date | None = None,
        spaces: list[str] | None = None,
    ) -> list[Found]:
        """The datasets and columns whose names hold every word of the text."""
        with self._view(as_of, spaces) as view:
            return Listing(Found, lookup.search(view.objects, text, namespace))

    def iri(self, name: str, *, namespace: str | None = None) -> str:
        """An object's IRI, for use in SPARQL."""
        with self._reading() as snapshot:
            return lookup.find(Objects(snapshot.graphs), name, namespace).id

    @contextmanager
    def _view(self, as_of: str | date | None, spaces: list[str] | None) -> Iterator[View]:
        with viewing(self._flushed(), as_of, spaces) as view:
            try:
                yield view
            except UnknownNameError as error:
                if view.as_of is None:
                    raise
                raise UnknownNameError(f"As of {view.as_of}: {error}", error.candidates) from None


def _origin(view: View, name: str, namespace: str | None, flow: str = "data") -> tuple[str, str]:
    """Return the IRI of an object, and the path of a field in it."""
    require_choice("flow", flow, trace.FLOWS)
    found, field = lookup.find_field(view.objects, name, namespace, terms_first=flow == SEMANTIC)
    if view.spaces and is_versioned(found.id):
        raise UsageError(f"{found.dataset} is a document, and each space numbers its own versions. Trace it in one.")
    return found.id, field


def _unread_fields(files: list[UnreadFile]) -> dict[str, Any]:
    return {"unread": sorted({file.job for file in files}), "unread_files": files}


def _trace(view: View, found: TraceData, goal: str | None = None, unread: list[UnreadFile] | None = None) -> Trace:
    """With a `goal`, it holds only the ways that lead there."""
    setting = setting_of(view.objects, found.nodes) | {"goal": goal}
    setting["heads"] = [list(snapshot.head) for snapshot in view.snapshots.values()]
    if unread is None:
        unread = mentioning(view.objects, (node.id for node in found.nodes), upstream=found.direction == "upstream")
    found = replace(found, **_unread_fields(unread))
    pruned = view.pruned_for(found.nodes)
    return trace_from(replace(found, as_of=view.as_of, spaces=view.spaces, pruned=pruned, _setting=setting))
