"""Runs as a tree, each under the run that started it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from provgraph.exports.text import plain
from provgraph.model.job_summaries import JobSummary, RunSummary


class _Node(NamedTuple):
    id: str
    job: str
    text: str
    time: datetime


def run_tree(jobs: Sequence[JobSummary], limit: int | None) -> Iterator[str]:
    """Under each parent, and at the top, a job shows its latest `limit` runs."""
    children: defaultdict[str | None, list[_Node]] = defaultdict(list)
    runs = [(job, run) for job in jobs for run in job.runs]
    known = {run.id for _, run in runs}
    looped = _in_loops({run.id: run.parent_id for _, run in runs})
    for job, run in runs:
        time = datetime.fromisoformat(run.started or run.updated)
        children[None if run.id in looped else run.parent_id].append(_Node(run.id, job.name, _line(job, run), time))
        if run.parent_id and run.parent_id not in known:
            known.add(run.parent_id)
            name = run.parent_job or "?"
            children[None].append(_Node(run.parent_id, name, f"{name}  has sent no event  {run.parent_run_id}", time))
    pending = [(node, "", "") for node in reversed(_shown(children.pop(None, []), limit))]
    while pending:
        node, lead, indent = pending.pop()
        yield lead + node.text
        for position, child in enumerate(reversed(_shown(children.pop(node.id, []), limit))):
            pending.append(
                (child, indent + ("├── " if position else "└── "), indent + ("│   " if position else "    "))
            )


def _in_loops(parents: dict[str, str | None]) -> set[str]:
    """One run of each circle of parents, which then stands at the top."""
    found = set()
    walks: dict[str, str] = {}
    for start in parents:
        at: str | None = start
        while at in parents and at is not None and at not in walks:
            walks[at], at = start, parents[at]
        if at is not None and walks.get(at) == start:
            found.add(at)
    return found


def _shown(nodes: list[_Node], limit: int | None) -> list[_Node]:
    by_job = defaultdict(list)
    for node in sorted(nodes, key=lambda node: (node.time, node.job, node.id)):
        by_job[node.job].append(node)
    shown = []
    for job, own in by_job.items():
        if limit and (more := len(own) - limit) > 0:
            own[:more] = [_Node("", job, f"{job}  {more:,} earlier, which --runs 0 shows", own[more].time)]
        shown += own
    return sorted(shown, key=lambda node: node.time)


def _line(job: JobSummary, run: RunSummary) -> str:
    times = f"from {_second(run.started)}" if run.started else "no start"
    times += f"{' to' if run.started else ', ended'} {_second(run.ended)}" if run.ended else ""
    error = f"  {plain.shortened(run.error, 100)}" if run.error else ""
    return f"{job.name}  {run.status}  {times}  {run.run_id}{error}"


def _second(time: str) -> str:
    return time[:19] + "Z"
