"""The methods of a space that follow edges and find names."""

from provgraph.api.access import Access
from provgraph.api.trace import Trace, trace_from
from provgraph.lineage import edges, explanations, history, lookup, traces
from provgraph.lineage.objects import Objects
from provgraph.model.answers import Change, Edge, Explanation, Object


class Tracing(Access):
    def lineage(
        self,
        name: str,
        control: str = "none",
        *,
        control_kind: str | None = None,
        depth: int | None = None,
        namespace: str | None = None,
    ) -> Trace:
        """Where a column or dataset comes from."""
        return self._trace(name, namespace, True, control, control_kind, depth)

    def impact(
        self,
        name: str,
        control: str = "none",
        *,
        control_kind: str | None = None,
        depth: int | None = None,
        namespace: str | None = None,
    ) -> Trace:
        """What a change to a column or dataset reaches."""
        return self._trace(name, namespace, False, control, control_kind, depth)

    def _trace(
        self, name: str, namespace: str | None, upstream: bool, control: str, kind: str | None, depth: int | None
    ) -> Trace:
        with self._reading() as snapshot:
            objects = Objects(snapshot.graphs)
            origin = lookup.find(objects, name, namespace).id
            return trace_from(traces.trace(objects, origin, upstream, control, kind, depth))

    def path(self, source: str, target: str, control: str | None = None, *, namespace: str | None = None) -> Trace:
        """A shortest way between two objects: over data if there is one, else over control too. No edges if none."""
        with self._reading() as snapshot:
            objects = Objects(snapshot.graphs)
            start, goal = (lookup.find(objects, name, namespace).id for name in (source, target))
            return trace_from(traces.path(objects, start, goal, control))

    def explain(self, name: str, *, namespace: str | None = None) -> Explanation:
        """The processes that write an object, with their expressions, lookups and filters."""
        with self._reading() as snapshot:
            objects = Objects(snapshot.graphs)
            return explanations.explain(snapshot, objects, lookup.find(objects, name, namespace).id)

    def history(self, name: str, *, namespace: str | None = None) -> list[Change]:
        """A document's versions and removals, or the revisions of the scripts that write a dataset. Oldest first."""
        with self._reading() as snapshot:
            objects = Objects(snapshot.graphs)
            return history.history(snapshot, objects, lookup.find(objects, name, namespace).id)

    def edges(self) -> list[Edge]:
        with self._reading() as snapshot:
            return edges.all_edges(Objects(snapshot.graphs))

    def search(self, text: str, *, namespace: str | None = None) -> list[Object]:
        """The datasets and columns whose names hold every word of the text."""
        with self._reading() as snapshot:
            return lookup.search(Objects(snapshot.graphs), text, namespace)

    def iri(self, name: str, *, namespace: str | None = None) -> str:
        """An object's IRI, for use in SPARQL."""
        with self._reading() as snapshot:
            return lookup.find(Objects(snapshot.graphs), name, namespace).id
