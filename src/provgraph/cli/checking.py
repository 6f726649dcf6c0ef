"""`check` and `diff`."""

import sys
from collections.abc import Callable, Sequence
from typing import TypeVar

import click

from provgraph.cli.common import command, emit, emit_list, format_option, opened
from provgraph.exports import checks, differences, plain
from provgraph.model.errors import UsageError
from provgraph.model.quality import Finding

_SHOWN = 15  # findings of one kind
_N = TypeVar("_N", int, float)


def _thresholds(texts: Sequence[str], default: str, number: Callable[[str], _N], option: str) -> dict[str, _N]:
    try:
        parts = (text.rpartition("=") for text in texts)
        return {name.strip().lower() or default: number(value.removesuffix("%")) for name, _, value in parts}
    except ValueError:
        raise UsageError(f"{option} takes a number, or KIND=NUMBER, not {' '.join(texts)!r}.") from None


@command()
@click.option("--max", "most", metavar="[KIND=]N", multiple=True, help="The findings allowed of a kind, or warnings.")
@click.option("--min-coverage", metavar="[KIND=]PERCENT", multiple=True, help="Of statements, datasets or columns.")
@click.option("--samples", type=click.IntRange(0), default=5, show_default=True, metavar="N", help="Paths to review.")
@click.option("--seed", type=int, metavar="N", help="Draws other paths.")
@click.option("--all", "whole", is_flag=True, help="Show every finding in the text.")
@format_option("text", "json", "csv")
def check(
    most: tuple[str, ...], min_coverage: tuple[str, ...], samples: int, seed: int | None, whole: bool, format: str
) -> None:
    """Say how far the graph can be trusted, and where to look.

    Exits with 1 if there is a warning. If thresholds are given, it does so only when one of them is passed.

    \b
    Example:
      provgraph check
      provgraph check --max break=0 --max 20 --min-coverage statements=98
    """
    report = opened().check(
        max_findings=_thresholds(most, "warning", int, "--max"),
        min_coverage=_thresholds(min_coverage, "statements", float, "--min-coverage"),
        samples=samples,
        seed=seed,
    )
    if format == "csv":
        emit_list(report.findings, Finding, format, (), "")
    else:
        emit(plain.as_json(report) if format == "json" else checks.as_text(report, None if whole else _SHOWN))
    sys.exit(0 if report.ok else 1)


def _point(text: str | None) -> int | str | None:
    """20260301 is a day."""
    return int(text) if text and text.isdecimal() and len(text) < 8 else text


@command()
@click.argument("folder", required=False)
@click.option("--against", metavar="NAME", help="The task, or the loaded folder, that FOLDER is a copy of.")
@click.option("--from", "before", metavar="TIME|N", help="The earlier time, or revision of --job.")
@click.option("--to", "after", metavar="TIME|N", help="The later one. Default: now.")
@click.option("--job", metavar="NAME", help="Only this file. Default revisions: its latest two.")
@format_option("text", "json", "csv", "markdown")
def diff(
    folder: str | None, against: str | None, before: str | None, after: str | None, job: str | None, format: str
) -> None:
    """What changed, and what lies downstream of it. A FOLDER is compared with the store, and is not stored.

    Exits with 1 on a breaking change.

    \b
    Example:
      provgraph diff warehouse/ --format markdown
      provgraph diff --from 2026-03-01
      provgraph diff --job orders.sql --from 1 --to 3
    """
    if (before or after or job) if folder else against:
        raise UsageError("A folder goes with --against, and not with --from, --to or --job.")
    space = opened()
    found = space.diff_folder(folder, against=against) if folder else space.diff(_point(before), _point(after), job=job)
    if format == "csv":
        fields = ["change", "namespace", "dataset", "column", "breaking", "details", "breaks"]
        rows = zip(plain.rows_of(found.changes, fields), found.changes, strict=True)
        reached = ([*row, "; ".join(node.name for node in one.downstream)] for row, one in rows)
        emit(plain.as_csv([*fields, "downstream"], reached))
    else:
        emit({"json": plain.as_json, "markdown": differences.as_markdown, "text": differences.as_text}[format](found))
    sys.exit(1 if found.breaking else 0)


COMMANDS = (check, diff)
