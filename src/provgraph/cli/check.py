"""`check` and `diff`."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import click

import provgraph
from provgraph.api.base import is_server
from provgraph.cli.common import chosen, command, emit, emit_list, format_option, opened, pairs
from provgraph.cli.load import load
from provgraph.exports.text import checks, plain
from provgraph.exports.text import diff as differences
from provgraph.model.errors import ProvgraphError, UsageError
from provgraph.model.quality import Finding

_SHOWN = 15  # findings of one kind
_READING = ("dialect", "namespace", "default_schema", "encoding", "variables", "target", "rules", "options", "workers")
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


class _NotCompared(click.ClickException):
    exit_code = 2  # 1 would say that the change is breaking


@contextmanager
def _failing_apart() -> Iterator[None]:
    try:
        yield
    except (UsageError, click.ClickException, BrokenPipeError):
        raise
    except ProvgraphError as error:
        raise _NotCompared("\n".join(map(plain.printable, str(error).split("\n")))) from None
    except OSError as error:
        raise _NotCompared(f"{error.filename or 'The output'}: {error.strerror or error}.") from None
    except Exception as error:
        raise _NotCompared(plain.printable(f"the comparison failed ({type(error).__name__}: {error}).")) from error


@command()
@click.argument("path", required=False)
@click.option(
    "--against", metavar="OTHER", help="A git revision, a folder, a dbt manifest or a task. Default: the store."
)
@click.option("--from", "before", metavar="TIME|N", help="The earlier time, or revision of --job.")
@click.option("--to", "after", metavar="TIME|N", help="The later one. Default: now.")
@click.option("--job", metavar="NAME", help="Only this file. Default revisions: its latest two.")
@click.option("--summary", metavar="FILE", help="Also add the Markdown to this file.")
@format_option("text", "json", "csv", "markdown", "github")
def diff(
    path: str | None,
    against: str | None,
    before: str | None,
    after: str | None,
    job: str | None,
    summary: str | None,
    format: str,
    **options: Any,
) -> None:
    """What a change breaks, and what lies downstream of it. Nothing is stored.

    Exits with 1 on a breaking change, 3 if a part of the change could not be checked, and 2 if it could not run.

    \b
    Example:
      provgraph diff . --against main --format markdown
      provgraph diff target/manifest.json --against prod/manifest.json
      provgraph diff warehouse/
      provgraph diff --from 2026-03-01
      provgraph diff --job orders.sql --from 1 --to 3
    """
    if path and (before or after or job):
        raise UsageError("A path goes with --against, and not with --from, --to or --job.")
    options = {name: value for name, value in options.items() if value not in (None, ())}
    if not path and (against or options):
        raise UsageError("--against and the options of `load` need a path, as in `diff . --against main`.")
    for name, option in (("variables", "--var"), ("options", "--option")):
        options |= {name: dict(pairs(options[name], option))} if name in options else {}
    with _failing_apart():
        if not path:
            found = opened().diff(_point(before), _point(after), job=job)
        elif against is not None and is_server(chosen("store")):
            found = provgraph.diff(path, against, **options)
        else:
            found = opened().diff_folder(path, against=against, **options)
        if summary:
            with Path(summary).open("a", encoding="utf-8") as file:
                file.write(differences.as_markdown(found))
        emit(differences.FORMATS[format](found))
    sys.exit(found.status)


diff.params[2:2] = [option for option in load.params if option.name in _READING]

COMMANDS = (check, diff)
