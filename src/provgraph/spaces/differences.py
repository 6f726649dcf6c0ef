"""What differs between two states of a space, and what that breaks."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from provgraph.lineage import index, traces
from provgraph.lineage.edges import all_edges
from provgraph.lineage.naming import naming
from provgraph.lineage.objects import Objects
from provgraph.model.answers import Edge, Node, Reference, full_name
from provgraph.model.names import Name
from provgraph.model.quality import Diff, Difference
from provgraph.model.reports import FileReport, JobReport
from provgraph.model.revisions import DATA, RETIRED, SEMANTIC, Problem
from provgraph.model.widening import holds
from provgraph.readers.sql.routines.library import SIGNATURE
from provgraph.records.runs.names import is_versioned
from provgraph.records.terms import dataset_iri, is_column, script_iri
from provgraph.spaces.catalog import SpaceCatalog
from provgraph.spaces.reporting import parse_report
from provgraph.storage.store import Snapshot

# Problems that a database would have too. The others only say that something is not known.
_MISTAKE = re.compile(r"is not a column of|values are given for")
_STAR = re.compile(r"(?:^|\.)\*(?:$| (?:except|exclude|replace|rename)\b)", re.IGNORECASE)


class State:
    """With a `job`, only what that job defines and writes is compared."""

    def __init__(self, snapshot: Snapshot, label: str, job: str | None = None) -> None:
        self.label = label
        self.objects = Objects(snapshot.graphs)
        self.jobs = {one.name: one for one in index.job_states(snapshot.graphs).values() if one.status != RETIRED}
        self.job = job
        self.files = {file.path: file for file in parse_report(snapshot, None).files}
        self.inputs: defaultdict[str, list[Edge]] = defaultdict(list)
        self.outputs: defaultdict[str, list[Edge]] = defaultdict(list)
        self.readers: defaultdict[str, set[str]] = defaultdict(set)  # jobs, by object
        self.writers: defaultdict[str, set[str]] = defaultdict(set)
        self.namers: defaultdict[str, set[str]] = defaultdict(set)  # without an edge
        for edge in all_edges(self.objects):
            if edge.kind != SEMANTIC and not is_versioned(edge.target_id):
                for jobs, iri in ((self.readers, edge.source_id), (self.writers, edge.target_id)):
                    jobs[iri].add(edge.job)
                    jobs[dataset_iri(iri)].add(edge.job)
                self.outputs[edge.source_id].append(edge)
                self.inputs[edge.target_id] += [edge] * (job in (None, edge.job))
        names = {str(script_iri(name)): name for name in self.jobs}
        for dataset, mention in index.mentions(snapshot.graphs):
            if name := names.get(mention["job"]):
                for column, _ in mention["references"]:
                    self.namers[column].add(name)
                    self.namers[dataset].add(name)
        self.creators: defaultdict[str, set[str]] = defaultdict(set)
        self.routines: dict[Name, str] = {}  # with the job that defines each
        self.types = self._types(snapshot, job)

    def users(self, iri: str) -> set[str]:
        return self.readers[iri] | self.namers[iri]

    def callers(self, routine: Name) -> list[str]:
        return sorted(job for job, state in self.jobs.items() if routine in map(self._key, state.consulted))

    def _types(self, snapshot: Snapshot, job: str | None) -> dict[str, str]:
        """What exists, each with its type if that is known. A definition outweighs a write to a column it lacks."""
        names = naming(snapshot.graphs)
        catalog = SpaceCatalog({name: state.definitions for name, state in self.jobs.items()}, names.mappings.declared)
        self._key = catalog.key
        for state in self.jobs.values():
            for name in (change.dataset for change in state.definitions if change.action == "create"):
                self.creators[names.iri(name)].add(state.name)
                if name.dataset[:3] == ("", "routine", SIGNATURE):
                    self.routines[catalog.key(name)] = state.name
        own = (state for name, state in self.jobs.items() if job in (None, name))
        found: dict[str, str] = {}
        complete = set()
        for name in {change.dataset for state in own for change in state.definitions}:
            shape = catalog.shape(name, "")
            if self.objects.has(iri := names.iri(name)):
                found |= {iri: ""} | {names.iri(name.child(column.key)): column.type for column in shape.columns}
                complete |= {iri} if shape.complete else set()
        written = (iri for iri, edges in self.inputs.items() if edges and dataset_iri(iri) not in complete)
        return {own: "" for iri in written for own in (iri, dataset_iri(iri))} | found


def compare(before: State, after: State, others: Sequence[State] = ()) -> Diff:
    """What lies downstream is gathered from both, and from the `others`."""
    problems = list(_new_problems(before, after))
    troubled = {file.path for file in problems}
    changes = list(_removed_routines(before, after))
    for iri in before.types.keys() | after.types.keys():
        state = after if iri in after.types else before
        if not state.objects.has(iri) or (is_column(iri) and not _in_both(dataset_iri(iri), before, after)):
            continue
        change = "changed" if _in_both(iri, before, after) else "added" if state is after else "removed"
        details = list(_details(iri, before, after)) if change == "changed" else []
        if change != "changed" or details:
            one, breaks = state.objects[iri], sorted(_broken(iri, change, before, after, troubled))
            reached = _downstream(iri, (before, after, *others) if change != "added" else ())
            changes.append(
                Difference(change, one.namespace, one.dataset, one.column, details, bool(breaks), breaks, *reached)
            )
    changes.sort(key=lambda one: (not one.breaking, one.namespace, one.dataset, one.column or ""))
    failing = any(_fails(file, before, after) for file in problems)
    return Diff(before.label, after.label, failing or any(one.breaking for one in changes), changes, problems)


def _new_problems(before: State, after: State) -> Iterator[FileReport]:
    """A file that has moved takes its problems along."""
    gone = [file for path, file in before.files.items() if path not in after.files]

    def said(files: list[JobReport]) -> set[str]:
        return {one.message for file in files for one in file.problems}

    moved = said(gone)
    for path, file in after.files.items():
        known = said([before.files[path]]) if path in before.files else moved
        if after.job in (None, path) and (new := [one for one in file.problems if one.message not in known]):
            yield FileReport(path, file.status, new, job=path, dialect=file.dialect)


def _fails(file: FileReport, before: State, after: State) -> bool:
    """It cannot be parsed, or a database would refuse it, or a change elsewhere has spoilt a part that was sound."""

    def spoilt(problem: Problem) -> bool:
        return _is_untouched(file.path, before, after) and all(
            problem.line != one.line for one in before.files[file.path].problems
        )

    return (file.status in ("syntax-error", "other-error") and file.path in before.jobs) or any(
        one.status == "syntax-error" or _MISTAKE.search(one.message) or spoilt(one) for one in file.problems
    )


def _is_untouched(job: str, before: State, after: State) -> bool:
    return job in before.jobs and job in after.jobs and before.jobs[job].content == after.jobs[job].content


def _removed_routines(before: State, after: State) -> Iterator[Difference]:
    """Those that are still called."""
    for name, job in before.routines.items():
        if name not in after.routines and before.job in (None, job) and (callers := after.callers(name)):
            yield Difference(
                "removed", name.namespace, ".".join(name.dataset[3:]) + "()", None, [], True, callers, [], []
            )


def _in_both(iri: str, before: State, after: State) -> bool:
    return iri in before.types and iri in after.types


def _stated(state: State, iri: str) -> list[Edge]:
    return [edge for edge in state.inputs[iri] if edge.kind != DATA or edge.opaque or is_column(iri)]


def _details(iri: str, before: State, after: State) -> Iterator[str]:
    if _is_undefined(iri, before, after):
        yield "nothing defines it any more"
    old_type, new_type = before.types[iri], after.types[iri]
    if old_type and new_type and old_type.casefold() != new_type.casefold():
        yield f"type {old_type} is now {new_type}"
    old, new = (
        {(edge.source_id, edge.kind, edge.source_field, edge.target_field): edge for edge in _stated(state, iri)}
        for state in (before, after)
    )
    for word, edges, others in (("lost", old, new), ("gained", new, old)):
        for edge in (edge for key, edge in edges.items() if key not in others):
            marks = "".join(f", {path}" for path in edge.paths) + " (assumed)" * edge.assumed
            yield f"{word} {edge.kind} from {full_name(edge.source_dataset, edge.source_column, False)}{marks}"
    old_texts, new_texts = ({edge.expression or "" for edge in _stated(state, iri)} - {""} for state in (before, after))
    if old_texts != new_texts:
        yield from (f"was {text}" for text in sorted(old_texts - new_texts))
        yield from (f"now {text}" for text in sorted(new_texts - old_texts))


def _is_undefined(iri: str, before: State, after: State) -> bool:
    return bool(before.creators[iri]) and not after.creators[iri]


def _broken(iri: str, change: str, before: State, after: State, troubled: set[str]) -> set[str]:
    if change == "added":
        return set()
    if change == "removed":
        return _still_needing(iri, before, after, troubled)
    if _is_undefined(iri, before, after):
        return after.users(iri) | after.writers[iri]
    if not holds(after.types[iri], before.types[iri]):
        return after.users(iri) | (after.writers[iri] - after.creators[dataset_iri(iri)])
    filled = [any(edge.kind == DATA for edge in state.inputs[iri]) for state in (before, after)]
    if filled == [True, False] and not any(edge.opaque for edge in after.inputs[dataset_iri(iri)]):
        return after.readers[iri] | (after.namers[iri] - after.writers[dataset_iri(iri)])
    return set()


def _still_needing(removed: str, before: State, after: State, troubled: set[str]) -> set[str]:
    """A `*` does without a column, and leaves it missing for whoever reads the result."""
    jobs, reached = set[str](), [removed]
    for iri in reached:
        for state in (before, after):
            found = set(state.namers[iri]) if is_column(iri) else state.users(iri)
            for edge in state.outputs[iri]:
                if not _passes_on(edge, after):
                    found.add(edge.job)
                elif edge.target_id not in reached:
                    reached.append(edge.target_id)
            if state is before:  # one that names what is gone gets a problem in place of its edge
                found = {job for job in found if job in troubled or _is_untouched(job, before, after)}
            jobs |= found
    writers = {job for job in before.writers[removed] & troubled if _is_untouched(job, before, after)}
    return jobs | writers


def _passes_on(edge: Edge, after: State) -> bool:
    """Whether a `*` makes the edge, and its target goes with its source. A table's own columns stay."""
    starred = all(_STAR.search(text) for text in (edge.expression or "").split("; "))
    stays = after.objects.has(edge.target_id) and edge.job not in after.readers[edge.source_id]
    return starred and edge.source_column == edge.target_column and not stays


def _downstream(iri: str, states: Sequence[State]) -> tuple[list[Node], list[Reference]]:
    nodes: dict[str, Node] = {}
    references: dict[Reference, None] = {}
    for state in (state for state in states if state.objects.has(iri) and state.users(dataset_iri(iri))):
        trace = traces.trace(state.objects, iri, False, "complete", None, None)
        references |= dict.fromkeys(trace.references)
        for node in (node for node in trace.nodes if node.depth):
            if node.id not in nodes or (node.via, nodes[node.id].via) == ("data", "control"):
                nodes[node.id] = node
    return sorted(nodes.values(), key=lambda node: (node.via != "data", node.depth, node.name)), list(references)
