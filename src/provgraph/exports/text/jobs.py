"""Jobs as text."""

from collections.abc import Iterator, Sequence

from provgraph.exports.text import plain
from provgraph.exports.text.runs import run_tree
from provgraph.model.job_summaries import JobSummary

_FILE_FIELDS = ("name", "type", "status", "revisions", "edges", "dialect", "updated")
_EVENT_FIELDS = ("name", "namespace", "status", "edges", "updated")
_ERRORS_SHOWN = 3


def as_text(jobs: Sequence[JobSummary], runs: int | None = None) -> str:
    files = [job for job in jobs if job.type not in ("flow", "openlineage")]
    parts = [plain.as_table(_FILE_FIELDS, plain.rows_of(files, _FILE_FIELDS))] if files else []
    parts += ("".join(plain.printable(line) + "\n" for line in _execution(job)) for job in jobs if job.type == "flow")
    if reported := [job for job in jobs if job.type == "openlineage"]:
        parts.append(plain.as_table(_EVENT_FIELDS, plain.rows_of(reported, _EVENT_FIELDS)))
        notes = (f"{job.name}: {note}" for job in reported for note in job.notes)
        parts += (
            "".join(plain.printable(line) + "\n" for line in lines) for lines in (run_tree(reported, runs), notes)
        )
    return "\n".join(filter(None, parts))


def _execution(job: JobSummary) -> Iterator[str]:
    yield f"{job.name}: {job.status}, run by {job.user} from {job.started}" + (f" to {job.ended}" if job.ended else "")
    yield f"  {job.id}"
    for step in job.steps:
        yield f"  {step.name} ({step.type}, {step.granularity}): " + ", ".join([step.status, *_counts(step.counts)])
        if step.mastering_summary is not None:
            yield "    mastering summary: " + (", ".join(_counts(step.mastering_summary)) or "nothing was written")
        yield from (f"    {plain.shortened(error, 200)}" for error in step.errors[:_ERRORS_SHOWN])
        if len(step.errors) > _ERRORS_SHOWN:
            yield "    --format json lists more errors."
    shown = {error for step in job.steps for error in step.errors}
    yield from (f"  {plain.shortened(error, 200)}" for error in job.errors if error not in shown)


def _counts(counts: dict[str, int]) -> list[str]:
    return [f"{name.replace('_', ' ')} {number:,}" for name, number in counts.items() if number]
