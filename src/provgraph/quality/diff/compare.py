"""Works out what differs between two states of a space, and what that breaks."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from provgraph.lineage.sides import Side, Sides
from provgraph.lineage.trace import GC_THRESHOLD
from provgraph.model.garbage_collection import rarer_collections
from provgraph.model.lineage import DATA, Problem
from provgraph.model.load_report import FileReport
from provgraph.model.quality import Diff, Difference, Need, Remark
from provgraph.model.results import Edge, Node, Reference, full_name
from provgraph.model.type_widening import holds
from provgraph.quality.diff import unchecked
from provgraph.quality.diff.by_text import Texts, Use, unplaced_users
from provgraph.quality.diff.changes import Change, removal
from provgraph.quality.diff.dbt_parts import lost_time_spine, unread_dbt_users
from provgraph.quality.diff.needs import Needs
from provgraph.quality.diff.problems import asks_for_ddl, is_about_yaml, is_mistake, is_unread
from provgraph.quality.diff.script_removals import ScriptRemoval, altered_columns, script_removals
from provgraph.quality.diff.states import State, computation, is_star
from provgraph.quality.diff.undefined import undeclared_sources, undefined_tables
from provgraph.records.terms import dataset_iri, is_column


@rarer_collections(GC_THRESHOLD)
def compare(sides: Sides, others: Sequence[Side] = (), job: str | None = None) -> Diff:
    """Return what differs between two sides, and what that breaks.

    What lies downstream is gathered from both, and from the `others`. With a `job`, only what that job defines and
    writes is compared. If the earlier side is stored, a file that no longer parses is breaking, as its import fails.
    Otherwise it is unchecked, as a database may well accept it.
    """
    change = Change(State(sides.before), State(sides.after), job)
    diff = _Comparison(change, [State(side) for side in others], sides.is_stored).diff()
    return replace(diff, unchecked=[*sides.unchecked, *diff.unchecked])


class _Comparison:
    def __init__(self, change: Change, others: Sequence[State], is_stored: bool) -> None:
        self._change, self._before, self._after = change, change.before, change.after
        self._states = (change.before, change.after, *others)
        self._is_stored = is_stored
        self._needs, self._texts = Needs(change), Texts(change)
        self._differences: dict[str, Difference] = {}  # by object
        self._lost: list[str] = []  # the objects that are removed or narrowed
        self._unchecked: list[Remark] = []

    @cached_property
    def _migrated(self) -> set[tuple[str, str]]:
        """The unedited jobs, each with a dataset that it fills from what a migration now drops or renames."""
        gone = self._after.gone.keys() - self._before.gone.keys()
        edges = (edge for iri in gone for edge in self._before.outputs[iri])
        return {(edge.job, dataset_iri(edge.target_id)) for edge in edges if self._change.is_untouched(edge.job)}

    def diff(self) -> Diff:
        change, before, after = self._change, self._before, self._after
        for iri in sorted(filter(self._is_reported, change.removed)):
            self._add_removed(iri)
        for script_removal in script_removals(change):
            self._add_script_removal(script_removal)
        sources, routines = undeclared_sources(change), [*self._removed_routines(), *self._changed_routines()]
        broken = {
            job for difference in (*self._differences.values(), *routines) for job in difference.breaks
        } | sources.keys()
        broken |= {job for job, problems in change.problems.items() if not all(map(asks_for_ddl, problems))}
        for iri in sorted(change.kept):
            if (
                after.objects.has(iri)
                and before.objects.has(iri)
                and change.covers_object(iri)
                and iri not in self._differences
            ):
                self._add_changed(iri, broken)
        for iri in filter(self._is_reported, change.added):
            self._add("added", iri, [], [])
        changes = [*self._differences.values(), *routines]
        changes.sort(
            key=lambda difference: (
                not difference.breaking,
                difference.namespace,
                difference.dataset,
                difference.column or "",
            )
        )
        errors = [
            *self._judged_problems({job for difference in changes for job in difference.breaks}),
            *undefined_tables(change),
        ]
        errors += (remark for remarks in sources.values() for remark in remarks)
        errors += (*self._lost_sequences(), *lost_time_spine(change))
        uncertain = [
            *self._unchecked,
            *unchecked.unread_edits(change),
            *unchecked.users_by_table(change, self._lost, self._needs.namesakes),
            *unchecked.embedded_users(change, self._lost),
            *unchecked.unknown_types(change),
            *unchecked.embedded_ddl(change),
            *unchecked.overruled_edits(change),
        ]
        reported = {remark.file for remark in (*errors, *uncertain)}
        unneeded = [iri for iri in self._lost if iri in change.removed and not self._differences[iri].breaking]
        needing = {need.file for difference in changes for need in difference.needs if need.direct}
        uncertain += unread_dbt_users(change, unneeded)
        uncertain += (
            remark for remark in unplaced_users(change, self._lost_columns()) if remark.file not in needing | reported
        )
        uncertain += (
            remark
            for remark in unchecked.unread_users(change, [*self._differences, *self._lost])
            if remark.file not in reported
        )
        problems = [
            FileReport(job, after.files[job].status, problems, job=job, dialect=after.files[job].dialect)
            for job, problems in change.problems.items()
            if change.covers(job)
        ]
        breaking = bool(errors) or any(difference.breaking for difference in changes)
        return Diff(before.label, after.label, breaking, changes, problems, _in_order(errors), _in_order(uncertain))

    def _is_reported(self, iri: str) -> bool:
        """Return whether to report an added or removed object.

        A column is not reported if it comes or goes with its dataset, or with a dataset that a `*` reads.
        """
        if not self._change.covers_object(iri):
            return False
        if not is_column(iri):  # a table without DDL is not added by being altered
            return iri in self._change.removed or not self._is_only_altered(iri)
        cause = self._change.cause(iri)
        if not self._change.is_kept(dataset_iri(iri)) or (cause and not is_column(cause)):
            return False
        if iri in self._change.removed:
            return not self._is_inferred(self._before, cause or iri) or bool(self._after.users(iri))
        return not self._is_inferred(self._after, cause or iri)

    def _is_only_altered(self, dataset: str) -> bool:
        after = self._after
        return bool(after.definers[dataset]) and not after.creators[dataset] and not after.writers[dataset]

    def _lost_columns(self) -> set[tuple[str, str]]:
        """Return the dataset and name of each removed or narrowed column, and of those that only an ALTER names."""
        lost = {(dataset_iri(iri), self._before.objects[iri].column or "") for iri in self._lost if is_column(iri)}
        lost |= {(twin, column) for dataset, column in lost for twin in self._needs.namesakes(dataset)}
        return lost | set(altered_columns(self._change))

    def _by_text(self, uses: Iterable[Use], name: str, known: Sequence[Need] = ()) -> list[Need]:
        """Return the needs among some uses, and note the others as unchecked."""
        needs = {need.job: need for need in known if need.direct}
        certain = []
        for job, line, is_sure in uses:
            if is_sure and job not in needs:
                certain.append(needs.setdefault(job, self._needs.of_job(job, line)))
            elif job not in needs:
                message = f"it names {name}, and it is not known whether it still runs, and fails, after the change."
                self._unchecked.append(Remark(self._after.file_of(job), line, message))
        return certain

    def _lost_sequences(self) -> Iterator[Remark]:
        for name, use in self._texts.lost_sequences():
            for need in self._by_text([use], f"the sequence {name}"):
                yield Remark(need.file or need.job, need.line, f"it needs the sequence {name}, which is gone.")

    def _changed_routines(self) -> Iterator[Difference]:
        """Yield the routines that no longer take as many arguments as a call gives."""
        for name, job in self._after.routines.items():
            label = ".".join(name.routine) + "()"
            is_kept = name in self._before.routines and self._change.covers(job)
            if is_kept and (needs := self._by_text(self._texts.misfit_calls(name), label)):
                details, callers = ["it takes another number of arguments"], [need.job for need in needs]
                difference = Difference("changed", name.namespace, label, None, details, True, callers, [], [], needs)
                yield replace(
                    difference, file=self._after.file_of(job), line=self._after.line_of(job, name.dataset[-1])
                )

    @staticmethod
    def _is_inferred(state: State, column: str) -> bool:
        """Return whether a column comes through a `*` over unknown columns, so is known only while it is named."""
        return column not in state.declared and all(map(is_star, state.feeds(column)))

    def _add(self, change: str, iri: str, details: list[str], needs: list[Need]) -> None:
        state = self._before if change == "removed" else self._after
        subject, direct = state.objects[iri], [need for need in needs if need.direct]
        cause = self._change.cause(iri) if change != "changed" else None
        self._differences[iri] = Difference(
            *(change, subject.namespace, subject.dataset, subject.column, details, bool(direct)),
            sorted({need.job for need in direct}),
            *_downstream(iri, self._states if change != "added" else ()),
            needs,
            bool(direct) and all(need.assumed for need in direct),
            cause and state.objects[cause].name,
            *self._change.location(iri, subject.column or subject.dataset.rpartition(".")[2]),
        )

    def _add_removed(self, iri: str) -> None:
        before, after = self._before, self._after
        needs, details = self._needs.of_removed(iri), list(self._explain_removal(iri))
        origin = self._change.cause(iri) or iri
        dataset = dataset_iri(origin)
        assumed = origin not in before.declared and all(edge.assumed for edge in before.feeds(origin))
        if is_column(iri) and dataset not in after.complete and self._may_remain(origin):
            name = before.objects[origin].name
            is_reported = any(map(is_unread, self._new_problems(dataset)))  # and that says more than all that follows
            for need in (need for need in needs if need.direct and iri == origin and not is_reported):
                message = f"it needs {name}, and it is not known whether that is still there."
                self._unchecked.append(Remark(need.file or need.job, need.line, message))
            return
        if is_column(iri) and dataset not in after.complete and (sources := after.unknown_sources(dataset) - {dataset}):
            assumed = True
            names = " or ".join(sorted(after.objects[source].name for source in sources))
            details += [f"unless {names}, whose columns are not known, has it"] * (iri == origin)
        assumed |= is_column(iri) and bool(after.feeds(origin))
        self._lost.append(iri)
        needs += self._by_text(self._texts.uses_of(iri), before.objects[iri].name, needs)
        self._add("removed", iri, details, [replace(need, assumed=True) for need in needs] if assumed else needs)

    def _add_script_removal(self, script_removal: ScriptRemoval) -> None:
        iri, job, line, detail = script_removal
        makers = self._after.creators[dataset_iri(iri)] | {job}
        needs = [need for need in self._needs.of_changed(iri, writes=True) if need.job not in makers]
        uses = (use for use in self._texts.uses_of(iri) if use.job not in makers)
        needs += self._by_text(uses, self._before.objects[iri].name, needs)
        if any(need.direct for need in needs):
            self._lost.append(iri)
            self._add("removed", iri, [detail], [replace(need, assumed=True) for need in needs])
            self._differences[iri] = replace(
                self._differences[iri], cause=None, file=self._after.file_of(job), line=line
            )

    def _may_remain(self, column: str) -> bool:
        """Return whether the change has made a part of the column's dataset unknown, which may hold the column."""
        before, after, dataset = self._before, self._after, dataset_iri(column)
        is_unsure = any(
            not asks_for_ddl(problem) and not is_mistake(problem) for problem in self._new_problems(dataset)
        )
        return is_unsure or bool(after.unknown_sources(dataset) - before.unknown_sources(dataset) - {dataset})

    def _new_problems(self, dataset: str) -> list[Problem]:
        jobs = self._after.creators[dataset] | self._after.writers[dataset]
        return [problem for job in jobs for problem in self._change.problems.get(job, ())]

    def _explain_removal(self, removed: str) -> Iterator[str]:
        """Yield what has become of an object, as its migration or an added column that is made in the same way says."""
        before, after = self._before, self._after

        def making(state: State, iri: str) -> set[tuple[str, str | None]]:
            return {(edge.source_id, edge.expression) for edge in state.feeds(iri)}

        if migrated := removal(after.gone.get(removed)):
            yield f"the migration {migrated[2]}"
        elif is_column(removed) and (old := making(before, removed)):
            for iri in after.objects.datasets[dataset_iri(removed)]["columns"]:
                if iri in self._change.added and making(after, iri) == old:
                    yield f"renamed to {after.objects[iri].column}"

    def _add_changed(self, iri: str, broken: set[str]) -> None:
        before, after = self._before, self._after
        details, needs = list(self._edge_details(iri, broken)), []
        if before.creators[iri] and not after.creators[iri]:
            details.insert(0, "nothing defines it any more")
            needs = self._needs.of_changed(iri, writes=True)
        elif before.declared_type(iri) or after.declared_type(iri):
            old_type, new_type = before.type_of(iri), after.type_of(iri)
            if not (holds(old_type, new_type) and holds(new_type, old_type)):
                details.insert(0, f"type {old_type} is now {new_type}")
            if not holds(new_type, old_type):
                self._lost.append(iri)
                needs = self._needs.of_changed(iri, writes=True)
        if details and not needs and self._is_emptied(iri):
            needs = self._needs.of_changed(iri, writes=False)
            if all(edge.assumed for edge in before.feeds(iri)):
                needs = [replace(need, assumed=True) for need in needs]
            details.insert(0, "nothing fills it any more")
        if details:
            self._add("changed", iri, details, needs)

    def _is_emptied(self, iri: str) -> bool:
        """Return whether the change leaves an object with nothing to fill it."""
        before, after = self._before, self._after
        if any(edge.job in self._change.problems for edge in before.feeds(iri)):
            return False  # the problem says more
        # A CASE with constant results has only control edges, and is filled all the same.
        inputs = after.inputs[iri] if is_column(iri) else after.feeds(iri)
        return bool(before.feeds(iri)) and not inputs and not after.unknown_sources(dataset_iri(iri))

    def _edge_details(self, iri: str, broken: set[str]) -> Iterator[str]:
        """Yield the edges that an object has lost or gained, and its changed expressions."""
        old, new = (
            {
                (edge.source_id, edge.kind, edge.source_field, edge.target_field): edge
                for edge in state.inputs[iri]
                if edge.kind != DATA or edge.opaque or is_column(iri)
                if not self._is_side_effect(edge, broken)
            }
            for state in (self._before, self._after)
        )
        for word, edges, others in (("lost", old, new), ("gained", new, old)):
            for edge in (edge for key, edge in edges.items() if key not in others):
                marks = "".join(f", {path}" for path in edge.paths) + " (assumed)" * edge.assumed
                yield f"{word} {edge.kind} from {full_name(edge.source_dataset, edge.source_column, False)}{marks}"
        old_texts, new_texts = (
            {text for edge in state.inputs[iri] if not self._is_side_effect(edge, broken) for text in _texts(edge, iri)}
            for state in (self._before, self._after)
        )
        if set(map(computation, old_texts)) == set(map(computation, new_texts)):
            return
        yield from (f"was {text}" for text in sorted(old_texts - new_texts))
        yield from (f"now {text}" for text in sorted(new_texts - old_texts))

    def _is_side_effect(self, edge: Edge, broken: set[str]) -> bool:
        """Return whether an edge changes only because its job fails or a migration moves its source."""
        if (edge.job, dataset_iri(edge.target_id)) in self._migrated:
            return True
        if edge.job in broken or not self._change.covers(edge.job):
            return True
        return (
            edge.opaque and self._change.is_untouched(edge.job) and bool(broken & self._after.writers[edge.source_id])
        )

    def _removed_routines(self) -> Iterator[Difference]:
        """Yield the removed routines that are still called."""
        before, after = self._before, self._after
        for name, job in before.routines.items():
            if name in after.routines or not self._change.covers(job):
                continue
            migrated = removal(next(iter(after.shape_of(name).gone), None))
            if needs := self._needs.of_routine(name):
                file, line = migrated[:2] if migrated else (job, None)
                label, callers = ".".join(name.routine) + "()", [need.job for need in needs]
                difference = Difference("removed", name.namespace, label, None, [], True, callers, [], [], needs)
                yield replace(difference, file=after.file_of(file), line=line)

    def _judged_problems(self, needing: set[str]) -> Iterator[Remark]:
        """Yield the new problems that are breaking, and note those that leave a part unchecked."""
        for job, problems in self._change.problems.items():
            for problem in problems if self._change.covers(job) else ():
                remark = Remark(self._after.file_of(job), problem.line, problem.message)
                if (job, problem) in self._needs.explained or asks_for_ddl(problem):
                    continue
                if is_about_yaml(problem) and self._after.has_failed_yaml():  # which may well have what it needs
                    continue
                if self._fails(job, problem):
                    yield remark
                elif job not in needing:
                    self._unchecked.append(remark)

    def _fails(self, job: str, problem: Problem) -> bool:
        """Return whether a problem is breaking.

        It is if a database would refuse it, if it no longer parses, or if a change elsewhere has broken a valid part.
        """
        if is_mistake(problem):
            return True
        if problem.status == "syntax-error":
            return self._is_stored
        if (earlier := self._before.files.get(job)) is None:
            return False
        is_whole = self._after.files[job].status != "other-error"
        return is_whole and self._change.is_untouched(job) and all(problem.line != old.line for old in earlier.problems)


def _texts(edge: Edge, iri: str) -> list[str]:
    return [edge.expression] if edge.expression and (edge.kind != DATA or edge.opaque or is_column(iri)) else []


def _in_order(remarks: list[Remark]) -> list[Remark]:
    return sorted(set(remarks), key=lambda remark: (remark.file, remark.line or 0, remark.message))


def _downstream(iri: str, states: Sequence[State]) -> tuple[list[Node], list[Reference]]:
    """Return what depends on an object in any of the states."""
    nodes: dict[str, Node] = {}
    references: dict[Reference, None] = {}
    for state in (state for state in states if state.objects.has(iri) and state.users(dataset_iri(iri))):
        reached, named = state.impact(iri)
        references |= dict.fromkeys(named)
        for node in reached:
            if node.id not in nodes or (node.via, nodes[node.id].via) == ("data", "control"):
                nodes[node.id] = node
    in_order = sorted(nodes.values(), key=lambda node: (node.via != "data", node.depth, node.name, node.id))
    return in_order, list(references)
