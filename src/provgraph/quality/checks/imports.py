"""Files, tasks and runs that give less than they should."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from provgraph.index.uses import file_edge_counts
from provgraph.lineage.runs import run_findings
from provgraph.lineage.tasks import all_runs, tasks_in
from provgraph.model.load_report import ParseReport
from provgraph.model.quality import Finding, finding
from provgraph.model.tasks import TaskRun
from provgraph.quality.checks.survey import Survey

REPARSED_RUNS = 3  # in a row
_RUN_ADVICE = {
    "run-without-start": "Look for a lost START event: the producer's transport, and `provgraph jobs`.",
    "run-without-end": "It may still be running. If not, its last event was lost, or its process was killed.",
    "impossible-time": "Look at the clock and the time zone of its producer.",
    "missing-parent": "The scheduler that started it may not report here.",
    "unread-sql": "Its own column lineage counts, but its filters are not known.",
}


def parse_problems(report: ParseReport) -> Iterator[Finding]:
    for file in (file for file in report.files if file.status != "success"):
        first = f" Line {file.problems[0].line}: {file.problems[0].message}" if file.problems else ""
        message = f"Its status is {file.status}.{first}"
        yield finding("parse-problem", None, file.path, message, f"`provgraph report {file.path}` lists its problems.")


def task_findings(survey: Survey) -> Iterator[Finding]:
    runs: defaultdict[str, list[TaskRun]] = defaultdict(list)
    for run in all_runs(survey.snapshot):
        runs[run.task].append(run)
    edges: Counter[str | None] = Counter()
    datasets: Counter[str | None] = Counter()
    edge_counts = file_edge_counts(survey.snapshot.index)
    for job, state in survey.states.items():
        edges[state.task] += edge_counts[job]
        datasets[state.task] += len(survey.job_datasets[job].named)
    for name, task in tasks_in(survey.snapshot.index).items():
        last = runs[name][-1] if runs[name] else None
        if last is None or last.status in ("failed", "unfinished"):
            message = "It has never run." if last is None else f"Its last run is {last.status}. {last.error or ''}"
            advice = f"Its lineage is missing or old. Try `provgraph task run {name}`."
            yield finding("failed-task", task.namespace, name, message.strip(), advice)
        elif last.ok and task.kind != "openlineage" and not (datasets if task.kind == "database" else edges)[name]:
            advice = "Look at its kind, patterns and dialect, and whether its SQL is hidden in another language."
            yield finding("empty-task", task.namespace, name, "It succeeds, but gives no lineage.", advice)
        recent = [run for run in runs[name] if run.mode == "incremental" and run.ended][-REPARSED_RUNS:]
        for job, why in recent[-1].reread.items() if len(recent) == REPARSED_RUNS else ():
            if all(job in run.reread for run in recent):
                message = f"The task {name} has parsed it in each of its last {REPARSED_RUNS} runs (cause: {why})."
                advice = "Look for a time stamp that a generator writes into it, or into a definition that it uses."
                yield finding("reparsed-file", task.namespace, job, message, advice, name)


def runs(survey: Survey) -> Iterator[Finding]:
    for kind, job, run, message in run_findings(survey.snapshot.index):
        yield finding(kind, None, job, message, _RUN_ADVICE[kind], *filter(None, [run]))
