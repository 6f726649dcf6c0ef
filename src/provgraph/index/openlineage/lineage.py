"""The current lineage of one job, from its winning runs and from what it declares."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from provgraph.index.assertions import Assertion
from provgraph.index.openlineage.apply_events import known, last_name, named
from provgraph.index.openlineage.current_runs import NO_OUTPUT, shapes_of
from provgraph.index.openlineage.states import Derived, EventJobState, Facts, status
from provgraph.index.openlineage.tables import EventTables, dataset_key
from provgraph.model.events import LINEAGE_FACETS, EventShape, Ref
from provgraph.model.lineage import Process, ProcessEdge, Reading
from provgraph.model.names import Name
from provgraph.readers.openlineage.known import Known, Resolver
from provgraph.readers.openlineage.names import Names
from provgraph.readers.openlineage.processes import DECLARED, OBSERVED, Parsed, processes_into
from provgraph.readers.openlineage.recorded import own_datasets, own_reading, recorded
from provgraph.readers.openlineage.work import Work, combined
from provgraph.records.terms import digest, object_iri
from provgraph.storage.database import Database

_Shapes = list[tuple[str, EventShape]]
_Key = tuple[Name, Name, str, str, str]


class _Source(NamedTuple):
    """A run, or what a job declares."""

    shapes: _Shapes
    basis: str
    state: str | None  # of a run that is not successful


@dataclass(slots=True)
class _Read:
    work: Work
    names: Names = field(default_factory=Names)
    parsed: Parsed = field(default_factory=Parsed)
    watches: set[str] = field(default_factory=set)
    refs: dict[Name, Ref] = field(default_factory=dict)
    recorded: set[tuple[Name, Name, str]] | None = None  # the edges that the events' records hold


class Deriver:
    def __init__(self, tables: EventTables, job: EventJobState) -> None:
        self._ledger = tables
        self._job = job
        self._reads: dict[tuple[str, ...], _Read] = {}
        registers = sorted({tuple(value) for name, value in job["facts"].items() if name.startswith("declared")})
        tables.fetch_shapes(
            [*(shape for _, shape in registers), *(s for r in job["runs"].values() for s in r["shapes"])]
        )
        self._declared = _Source([(stamp, tables.shape(shape)) for stamp, shape in registers], DECLARED, None)
        shapes = [shape for _, shape in self._declared.shapes]
        outputs = (ref for shape in shapes for ref in (*(one.ref for one in shape.outputs), *(shape.entries or ())))
        self._declares = set(map(dataset_key, outputs)) or {NO_OUTPUT for shape in shapes if shape.query}
        self.outputs = sorted(job["winners"].keys() | self._declares)
        tables.datasets.fetch(filter(None, self.outputs))

    def signature(self, output: str) -> str:
        """Equal while runs only repeat themselves."""
        facts = [(self._job["facts"], name) for name in ("sql", "lineage")]
        facts += [(self._ledger.datasets.values[output]["facts"], name) for name in LINEAGE_FACETS] if output else []
        sources = [
            (one.state, [(shape.id, [_deleted(*where, stamp) for where in facts]) for stamp, shape in one.shapes])
            for one in self._sources(output)
        ]
        return digest(sources, None if output else self.outputs)

    def derive(self, output: str) -> tuple[Derived, dict[str, Assertion]]:
        derived = Derived(
            signature=self.signature(output), watches=[], assertions={}, edges=0, reads=[], change="", problems=[]
        )
        assertions = {}
        seen: set[_Key] = set()  # a declared edge is not shown beside the same one from a run
        for source in self._sources(output):
            read = self._read(source)
            processes = tuple(_without(process, seen) for process in self._processes(output, source, read))
            links = {(link.source, link.target, link.kind) for process in processes for link in process.links}
            if source.state is None:
                seen.update(_key(link) for process in processes for link in process.links if not link.assumed)
            if output:
                ref = Ref(*self._ledger.datasets.values[output]["ref"])
                if source.basis == OBSERVED and ref in read.work.outputs:
                    derived["change"] = read.work.outputs[ref].change
                derived["watches"].append(last_name(ref))
            derived["watches"] += read.watches
            derived["edges"] += len(links)
            derived["reads"] += {dataset_key(read.refs[one.whole()]) for one, _, _ in links} - {output}
            derived["problems"] += read.parsed.problems
            if unrecorded := _unrecorded(processes, source, read):
                derived["unrecorded"] = sorted([*derived.get("unrecorded", ()), *unrecorded])
            if processes:
                key, datasets = f"{source.basis} {output}", read.names.datasets(processes)
                reading = Reading("success", datasets=datasets, processes=processes)
                states = tuple((name, source.state) for name in reading.outputs()) if source.state else ()
                namespace, job = self._job["ref"]
                assertions[key] = Assertion(job, reading, run_states=states, job_namespace=namespace)
                derived["assertions"][key] = digest(repr(datasets), processes, source.state)
        for name in ("watches", "reads", "problems"):
            derived[name] = sorted(set(derived[name]))
        return derived, assertions

    def _sources(self, output: str) -> Iterator[_Source]:
        if output in self._job["winners"]:
            successful, _, identifier = self._job["winners"][output]
            run = self._job["runs"][identifier]
            shapes = shapes_of(self._ledger, run)
            if any(shape.snapshot for _, shape in shapes):  # then the last event that tells of the output tells all
                shapes = [one for one in shapes if _tells_of(one[1], output)][-1:]
            yield _Source(shapes, OBSERVED, None if successful else status(run))
        if output in self._declares:
            yield self._declared

    def _processes(self, output: str, source: _Source, read: _Read) -> list[Process]:
        if output:
            ref = Ref(*self._ledger.datasets.values[output]["ref"])
            return (
                processes_into(ref, read.work, source.basis, read.names, read.parsed)
                if ref in read.work.outputs
                else []
            )
        return [
            process
            for process in read.parsed.processes
            if process.links and not any(dataset_key(read.refs[name]) in self.outputs for name in process.targets)
        ]

    def _read(self, source: _Source) -> _Read:
        key = (source.basis, *(stamp for stamp, _ in source.shapes))
        if key not in self._reads:
            self._reads[key] = read = _Read(combined(source.shapes, self._is_deleted))
            read.refs |= {read.names.of(ref): ref for ref in read.work.datasets()}
            if read.work.query and {one.change for one in read.work.outputs.values()} != {"DROP"}:
                self._parse(source, read)
        return self._reads[key]

    def _is_deleted(self, ref: Ref | None, facet: str, stamp: str) -> bool:
        owner = self._ledger.datasets.get(dataset_key(ref)) if ref else self._job
        return owner is not None and _deleted(owner["facts"], facet, stamp)

    def _parse(self, source: _Source, read: _Read) -> None:
        from provgraph.readers.openlineage.queries import parse_query

        def ending_in(name: str) -> list[Known]:
            read.watches.add(name)
            found = [known(self._ledger.datasets.values[key]) for key in named(self._ledger, name)]
            read.refs = {read.names.of(one.ref): one.ref for one in found} | read.refs
            return found

        assert read.work.query is not None
        refs = read.work.datasets()
        self._ledger.datasets.fetch(keys := [dataset_key(ref) for ref in refs])
        own = [known(self._ledger.datasets.values[key]) for key in keys]
        read.watches.update(map(last_name, refs))
        # The record has been through this SQL already, and other events seldom add to what it knew.
        if any(own_datasets(shape, read.work) == own for _, shape in source.shapes):
            alone = own_reading(read.work, own)
            if alone and alone.query == read.work.query and all({*ending_in(name)} <= {*own} for name in alone.asked):
                read.parsed = alone.parsed
                read.names.update(alone.names)
                return
        read.parsed = parse_query(read.work.query, read.work, own, Resolver(own, ending_in), read.names)


def processes_of(index: Database, iri: str) -> list[Process]:
    """Those of a job's current lineage. They are worked out again, as the index keeps only their edges."""
    tables = EventTables(index)
    if (job := tables.jobs.get(iri)) is None:
        return []
    deriver = Deriver(tables, job)
    assertions = (assertion for output in deriver.outputs for assertion in deriver.derive(output)[1].values())
    return [process for assertion in assertions for process in assertion.reading.processes]


def _unrecorded(processes: Sequence[Process], source: _Source, read: _Read) -> list[list[str]]:
    """Return the edges that take several events to know, or SQL that is too long to parse at receipt."""
    if not read.work.query and len(source.shapes) < 2:
        return []
    if read.recorded is None:
        own = (process for _, shape in source.shapes for process in recorded(shape, source.basis)[0])
        read.recorded = {link[:3] for process in own for link in process.links}
    links = {link[:3] for process in processes for link in process.links} - read.recorded
    return [[object_iri(start), object_iri(end), kind] for start, end, kind in links]


def _deleted(facts: Facts, facet: str, stamp: str) -> bool:
    """Of these facets, only deletions are noted."""
    return facet in facts and facts[facet][0] > stamp


def _tells_of(shape: EventShape, output: str) -> bool:
    refs = (*(one.ref for one in shape.outputs), *(shape.entries or ()))
    return any(dataset_key(ref) == output for ref in refs) if output else shape.query is not None


def _key(link: ProcessEdge) -> _Key:
    return link.source, link.target, link.kind, link.source_field, link.target_field


def _without(process: Process, seen: set[_Key]) -> Process:
    """An edge between whole columns stands for those between their fields."""
    return process._replace(
        links=tuple(one for one in process.links if seen.isdisjoint((_key(one), (*one[:3], "", ""))))
    )
