"""What differs between two states of a space, and what that breaks."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from provgraph.lineage import index, traces
from provgraph.lineage.edges import all_edges
from provgraph.lineage.naming import naming
from provgraph.lineage.objects import Objects
from provgraph.model.answers import Edge, Node, Reference, full_name
from provgraph.model.quality import Diff, Difference
from provgraph.model.reports import FileReport
from provgraph.model.revisions import DATA, RETIRED, SEMANTIC
from provgraph.records.runs.names import is_versioned
from provgraph.records.terms import dataset_iri, is_column, script_iri
from provgraph.spaces.catalog import SpaceCatalog
from provgraph.spaces.reporting import parse_report
from provgraph.storage.store import Snapshot

# Each type holds every value of those before it.
_LADDERS = (
    ("tinyint", "smallint", "int", "bigint"),
    ("float", "double"),
    ("varchar", "text"),
    ("varchar", "nvarchar"),
    ("date", "timestamp"),
)


class State:
    """With a `job`, only what that job defines and writes is compared."""

    def __init__(self, snapshot: Snapshot, label: str, job: str | None = None) -> None:
        self.label = label
        self.objects = Objects(snapshot.graphs)
        self.jobs = {one.name: one for one in index.job_states(snapshot.graphs).values() if one.status != RETIRED}
        self.files = {file.path: file for file in parse_report(snapshot, None).files if job in (None, file.path)}
        self.inputs: defaultdict[str, list[Edge]] = defaultdict(list)
        self.users: defaultdict[str, set[str]] = defaultdict(set)  # the jobs that need an object
        for edge in all_edges(self.objects):
            if edge.kind != SEMANTIC and not is_versioned(edge.target_id):
                self.users[edge.source_id].add(edge.job)
                self.users[dataset_iri(edge.source_id)].add(edge.job)
                self.inputs[edge.target_id] += [edge] * (job in (None, edge.job))
        self.types = self._types(snapshot, job)
        names = {str(script_iri(name)): name for name in self.jobs}
        for dataset, mention in index.mentions(snapshot.graphs):
            if name := names.get(mention["job"]):
                for column, _ in mention["references"]:
                    self.users[column].add(name)
                    self.users[dataset].add(name)

    def _types(self, snapshot: Snapshot, job: str | None) -> dict[str, str]:
        """What exists, each with its type if that is known. A definition outweighs a write to a column it lacks."""
        names = naming(snapshot.graphs)
        catalog = SpaceCatalog({name: state.definitions for name, state in self.jobs.items()}, names.mappings.declared)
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
    problems = [
        FileReport(path, file.status, new, job=path, dialect=file.dialect)
        for path, file in after.files.items()
        for known in [{one.message for one in before.files[path].problems} if path in before.files else set()]
        if (new := [one for one in file.problems if one.message not in known])
    ]
    troubled = {file.path for file in problems}
    changes = []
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
    # A file that can no longer be read may break anything.
    unreadable = any(file.status in ("syntax-error", "other-error", "partial") for file in problems)
    return Diff(before.label, after.label, unreadable or any(one.breaking for one in changes), changes, problems)


def _in_both(iri: str, before: State, after: State) -> bool:
    return iri in before.types and iri in after.types


def _stated(state: State, iri: str) -> list[Edge]:
    return [edge for edge in state.inputs[iri] if edge.kind != DATA or edge.opaque or is_column(iri)]


def _details(iri: str, before: State, after: State) -> Iterator[str]:
    old_type, new_type = before.types[iri], after.types[iri]
    if old_type and new_type and old_type.casefold() != new_type.casefold():
        yield f"type {old_type} is now {new_type}"
    old, new = ({(edge.source_id, edge.kind): edge for edge in _stated(state, iri)} for state in (before, after))
    for word, edges, others in (("lost", old, new), ("gained", new, old)):
        for edge in (edge for key, edge in edges.items() if key not in others):
            yield f"{word} {edge.kind} from {full_name(edge.source_dataset, edge.source_column, False)}"
    old_texts, new_texts = ({edge.expression or "" for edge in _stated(state, iri)} - {""} for state in (before, after))
    if old_texts != new_texts:
        yield from (f"was {text}" for text in sorted(old_texts - new_texts))
        yield from (f"now {text}" for text in sorted(new_texts - old_texts))


def _broken(iri: str, change: str, before: State, after: State, troubled: set[str]) -> set[str]:
    if change == "removed":
        # One that names a column which is gone gets a problem in place of its edge.
        untouched = {
            job
            for job in before.users[iri] & before.jobs.keys() & after.jobs.keys()
            if before.jobs[job].content == after.jobs[job].content or job in troubled
        }
        return untouched | after.users[iri]
    if change == "added":
        return set()
    filled = [any(edge.kind == DATA for edge in state.inputs[iri]) for state in (before, after)]
    blurred = any(edge.opaque for edge in after.inputs[dataset_iri(iri)])
    emptied = filled == [True, False] and not blurred
    return after.users[iri] if emptied or not _holds(after.types[iri], before.types[iri]) else set()


def _holds(new: str, old: str) -> bool:
    """Whether the new type takes every value of the old.

    >>> _holds("VARCHAR(80)", "VARCHAR(40)"), _holds("DECIMAL(10, 4)", "DECIMAL(10, 2)"), _holds("BIGINT", "INT")
    (True, False, True)
    """
    if not (new and old):
        return True
    new_base, old_base = (re.split(r"[ (]", text.lower().replace("integer", "int"))[0] for text in (new, old))
    if new_base != old_base and not any(
        old_base in rungs and new_base in rungs[rungs.index(old_base) :] for rungs in _LADDERS
    ):
        return False
    new_size, old_size = ([int(number) for number in re.findall(r"\d+", text.partition("(")[2])] for text in (new, old))
    if not (new_size and old_size):
        return not new_size
    (new_digits, new_scale), (old_digits, old_scale) = ((*size, 0)[:2] for size in (new_size, old_size))
    return new_scale >= old_scale and new_digits - new_scale >= old_digits - old_scale


def _downstream(iri: str, states: Sequence[State]) -> tuple[list[Node], list[Reference]]:
    nodes: dict[str, Node] = {}
    references: dict[Reference, None] = {}
    for state in (state for state in states if state.objects.has(iri) and state.users[dataset_iri(iri)]):
        trace = traces.trace(state.objects, iri, False, "complete", None, None)
        references |= dict.fromkeys(trace.references)
        for node in (node for node in trace.nodes if node.depth):
            if node.id not in nodes or (node.via, nodes[node.id].via) == ("data", "control"):
                nodes[node.id] = node
    return sorted(nodes.values(), key=lambda node: (node.via != "data", node.depth, node.name)), list(references)
