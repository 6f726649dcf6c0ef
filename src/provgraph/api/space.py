"""One space of a store: everything that the command line can do, as methods."""

import os
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import BinaryIO, Self

from provgraph.api.jobs import Job, running
from provgraph.api.loading import Loading
from provgraph.api.rows import Rows
from provgraph.api.trace import Trace, trace_from
from provgraph.lineage import asking, edges, explanations, history, jobs, lookup, templates, traces
from provgraph.lineage.indexer import INDEXER
from provgraph.lineage.objects import Objects
from provgraph.lineage.templates import Template
from provgraph.model.answers import Change, Edge, Explanation, JobSummary, Object, Record
from provgraph.model.errors import QueryError, UsageError
from provgraph.model.names import DEFAULT_NAMESPACE
from provgraph.spaces import location
from provgraph.spaces.recorder import Recorder
from provgraph.storage.store import Snapshot, Store

_Path = str | os.PathLike[str]


def open(path: _Path | None = None, space: str | None = None) -> "Space":
    """Open a space. With no path it is in the command line's store; with ":memory:" nothing is put on disk.

    Nothing is created until something is loaded.
    """
    return Space(Store(location.store_folder(path), location.space_name(space), INDEXER))


class Space(Loading):
    """Made by `provgraph.open`. It holds no lock between calls, and threads may share it."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._recorder = Recorder(store)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Space {self.name} in {self.folder or 'memory'}>"

    @property
    def name(self) -> str:
        return self._store.space

    @property
    def folder(self) -> Path | None:
        """The store's folder, or None in memory."""
        return self._store.folder

    def close(self) -> None:
        try:
            self._recorder.flush()
        finally:
            self._store.close()

    def _flushed(self) -> Store:
        """A question sees all that this object has recorded."""
        self._recorder.flush()
        return self._store

    def _reading(self) -> AbstractContextManager[Snapshot]:
        return self._flushed().reading()

    def job(
        self,
        name: str | None = None,
        granularity: str | None = None,
        *,
        namespace: str = DEFAULT_NAMESPACE,
        user: str | None = None,
        flow_file: _Path | None = None,
    ) -> AbstractContextManager[Job]:
        """Record one execution of a flow, in a `with` block, at the granularity `coarse`, `fine` or `off`.

        A flow file may supply the name, and the types and granularities of the steps.
        """
        return running(self._recorder, name, granularity, namespace, user, flow_file)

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

    def query(
        self,
        sparql: str | None = None,
        *,
        template: str | None = None,
        parameters: Mapping[str, object] | None = None,
        scope: str = "all",
    ) -> Rows:
        """Run SPARQL or a template, over the union of all graphs, or with `scope="current"` over today's lineage."""
        if (sparql is None) == (template is None):
            raise UsageError("Give either a query or a template.")
        chosen = templates.parse_template(sparql) if sparql is not None else self._template(template or "")
        with self._reading() as snapshot:
            return Rows(asking.ask(snapshot, chosen, parameters or {}, scope))

    def _template(self, name: str) -> Template:
        files = templates.template_files(location.template_folders(self._store.folder))
        path = files.get(name.removesuffix(".rq"))
        if path is None:
            raise QueryError(f'There is no template "{name}". These exist: {", ".join(files)}.')
        return templates.read_template(path)

    def templates(self) -> list[Template]:
        """The bundled templates, and those in the store's `queries` folder and in `PROVGRAPH_TEMPLATES`."""
        files = templates.template_files(location.template_folders(self._store.folder))
        return [templates.read_template(path) for path in files.values()]

    def jobs(self) -> list[JobSummary]:
        with self._reading() as snapshot:
            return jobs.jobs(snapshot)

    def records(self, job: str | None = None) -> Iterator[Record]:
        """The stored events, oldest first: all, or one job's."""
        return jobs.records(self._flushed().log(), self._store.space_id(), job)

    def find_record(self, key: int | str) -> Record:
        """One stored event, by its sequence number or its id."""
        return jobs.record(self._flushed().log(), self._store.space_id(), key)

    def export(self, target: _Path | BinaryIO, format: str | None = None, *, job: str | None = None) -> None:
        """Write the space, or one job, as RDF or PROV to a path or a binary file, or as `records` to a folder."""
        from provgraph.exports.records import export

        export(self._flushed(), Path(target) if isinstance(target, str | os.PathLike) else target, format, job)

    def rebuild(self) -> int:
        """Make the graphs again from the records, and give the number of records."""
        return self._flushed().rebuild()
