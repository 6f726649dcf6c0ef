"""An explanation as text."""

import textwrap
from collections.abc import Iterator

from provgraph.exports.plain import printable
from provgraph.model.answers import Explanation, Process, Step

_WIDTH = 110


def as_text(explanation: Explanation) -> str:
    lines = [printable(explanation.origin)]
    for process in explanation.processes:
        lines += _process(process)
    if not explanation.processes:
        lines += ["", "No loaded job writes it."]
    return "\n".join(lines) + "\n"


def _process(process: Process) -> Iterator[str]:
    yield ""
    yield printable(f"{process.operation} in {process.file}:{process.line}")
    values = [step for step in process.steps if step.decides == "value"]
    sections = {
        "Value": [step for step in values if step.role == "expression"],
        "Lookups and conditions that decide the value": [step for step in values if step.role != "expression"],
        "Filters and joins that decide the rows": [step for step in process.steps if step.decides == "rows"],
    }
    for title, steps in sections.items():
        if steps:
            yield f"  {title}"
            for step in steps:
                yield from _step(step)


def _step(step: Step) -> Iterator[str]:
    text = f"{step.name} = {step.expression}" if step.name and step.name != step.expression else step.expression
    lead = f"    line {step.line:<4} {'' if step.role == 'expression' else step.role:<9}"
    details = [f"in {step.scope}"] * bool(step.scope) + [f"reads {', '.join(step.columns)}"] * bool(step.columns)
    for part in [text, *([f"({'; '.join(details)})"] if details else [])]:
        yield from textwrap.wrap(
            printable(part),
            _WIDTH,
            initial_indent=lead,
            subsequent_indent=" " * (len(lead) + 2),
            break_long_words=False,
            break_on_hyphens=False,
        )
        lead = " " * (len(lead) + 2)
