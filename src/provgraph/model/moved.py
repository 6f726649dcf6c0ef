"""A statement's results at another place in its file."""

from provgraph.model.lineage import Process, ProcessStep, Reference


def moved(process: Process, lines: int) -> Process:
    """Return the process as it is when its statement starts that many lines further down."""
    if not lines:
        return process
    return process._replace(
        line=process.line + lines,
        steps=tuple([ProcessStep(step.role, step.text, step.line + lines, *step[3:]) for step in process.steps]),
        references=tuple([Reference(column, line + lines) for column, line in process.references]),
    )
