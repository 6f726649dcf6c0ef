"""Finds the places where a change may break something that provgraph cannot see."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator

from provgraph.lineage.unread import files_mentioning
from provgraph.model.lineage import Problem
from provgraph.model.names import abbreviated_list
from provgraph.model.quality import Remark
from provgraph.quality.diff.changes import Change
from provgraph.quality.diff.problems import is_unread
from provgraph.quality.diff.script_removals import new_types
from provgraph.quality.diff.states import word, words_in
from provgraph.records.terms import dataset_iri, is_column

# In SQL, or as Alembic, Rails, Django, Knex and Liquibase spell it.
_DDL = re.compile(
    r"\b(?:drop|rename|alter|remove|modify|replace)[ _]?(?:table|view|column|field|datatype)\b", re.IGNORECASE
)


def unread_edits(change: Change) -> Iterator[Remark]:
    """Yield the edits in parts of files that could not be read before either, and the deletions of such files."""
    before, after = change.before, change.after
    contents = {state.content for state in after.attempts.values()}
    for job, file in before.files.items():
        unread = [problem for problem in file.problems if is_unread(problem)]
        if not unread or change.is_untouched(job) or not change.covers(job):
            continue
        if job in after.files:
            old = (problem for problem in after.files[job].problems if problem not in change.problems.get(job, ()))
            for problem in (problem for problem in old if is_unread(problem) and _is_edited(change, job, problem)):
                yield Remark(
                    after.file_of(job), problem.line, f"this part was edited, and is not read: {problem.message}"
                )
        elif before.attempts[job].content not in contents:
            yield Remark(
                after.file_of(job), None, "it is deleted, and was not read in full, so what it made is not known."
            )


def _is_edited(change: Change, job: str, problem: Problem) -> bool:
    """Return whether the unread part with this problem was edited.

    A statement that does not parse is judged alone. Any other, such as dynamic SQL, may depend on the whole file.
    """
    hunks = [hunk for hunk in change.hunks(job) if "".join(hunk.old).split() != "".join(hunk.new).split()]
    if problem.status != "syntax-error":
        return bool(hunks)
    lines = change.after.statement_at(job, problem.line)
    return any(hunk.line < lines.stop and hunk.line + max(len(hunk.new), 1) > lines.start for hunk in hunks)


def unread_users(change: Change, changed: Collection[str]) -> Iterator[Remark]:
    """Yield the unread parts of files that mention the datasets of some changed objects."""
    datasets = [iri for iri in set(map(dataset_iri, changed)) if change.before.objects.has(iri)]
    for file in files_mentioning(change.before.objects, datasets, change.after.snapshot) if datasets else ():
        message = f"it mentions {', '.join(file.datasets)}, and could not be read{'' if file.whole else ' in full'}."
        yield Remark(change.after.file_of(file.job), file.line, message)


def users_by_table(
    change: Change, lost: Collection[str], namesakes: Callable[[str], Iterable[str]]
) -> Iterator[Remark]:
    """Yield the jobs that read the table of a removed or narrowed column, and do not show which of its columns."""
    before, after = change.before, change.after
    for column in filter(is_column, lost):
        known = before.readers[column] | after.readers[column]
        tables = (dataset_iri(column), *namesakes(dataset_iri(column)))
        for edge in (edge for table in tables for edge in after.outputs[table]):
            if edge.opaque and edge.job not in known:
                what = f"{edge.target_dataset} reads {edge.source_dataset}"
                message = f"{what}, and it is not known whether it needs {before.objects[column].column}."
                yield Remark(after.file_of(edge.job), edge.line, message)


def unknown_types(change: Change) -> Iterator[Remark]:
    for iri, job, line, kind in new_types(change):
        message = f"{change.before.objects[iri].name} is in use and becomes {kind}, but its earlier type is not known."
        yield Remark(change.after.file_of(job), line, message)


def embedded_users(change: Change, lost: Collection[str]) -> Iterator[Remark]:
    """Yield the programs, such as Python scripts, whose SQL is not read and which name something that is lost."""
    for iri in lost if change.after.programs else ():
        subject = change.before.objects[iri]
        table, column = subject.dataset.rpartition(".")[2], word(subject.column or subject.dataset.rpartition(".")[2])
        in_sql = word(table, after=r"\b(?:from|join|into|update|table)\s+[\w.\"`\[\]{}$]*")
        for job, text in change.after.programs.items():
            if (match := in_sql.search(text)) and column.search(text):
                message = f"its SQL seems to use {subject.name}, and is not read."
                yield Remark(change.after.file_of(job), text.count("\n", 0, match.end()) + 1, message)


def embedded_ddl(change: Change) -> Iterator[Remark]:
    """Yield the new lines of programs that seem to alter a table which is in use."""
    before, after = change.before, change.after
    for job, text in after.programs.items():
        old = set(before.programs.get(job, "").splitlines())
        lines = (number for number, line in enumerate(text.splitlines(), 1) if line not in old and _DDL.search(line))
        if line := next(lines, None):
            words = set(words_in(text))
            tables = (after.objects[iri] for iri in after.objects.datasets)
            named = (table for table in tables if table.dataset.rpartition(".")[2].casefold() in words)
            if names := sorted(table.dataset for table in named if after.users(table.id)):
                yield Remark(after.file_of(job), line, f"it seems to alter {abbreviated_list(names)}, and is not read.")


def overruled_edits(change: Change) -> Iterator[Remark]:
    """Yield the edited files that define a table differently, where a harvest of the database outweighs them."""
    before, after = change.before, change.after
    for dataset, jobs in after.definers.items():
        harvests = {job for job in jobs if after.jobs[job].settings.harvest}
        for job in (jobs | before.definers.get(dataset, set())) - harvests if harvests else ():
            old, new = (state.jobs[job].definitions if job in state.jobs else [] for state in (before, after))
            if old != new and after.objects.has(dataset) and change.covers(job):
                message = f"it defines {after.objects[dataset].dataset}, of which only the harvested database counts."
                yield Remark(after.file_of(job), None, message + " Compare with a git revision or a folder.")
