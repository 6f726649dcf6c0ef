"""The progress bar of a rebuild. Any call may start one, so it is shown from here and not by the command line."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

_QUIET_SECONDS = 0.5  # catching up with a few records shows nothing
_TEXT = "Building the index and the graphs from the log"


@contextmanager
def replay_progress(first: int, last: int) -> Iterator[Callable[[int], None]]:
    """Yield a function that takes the log position which has been reached. It draws in a terminal or a notebook."""
    start = time.monotonic()
    draw: Callable[[int], None] | None = None
    with ExitStack() as stack:

        def advance(sequence: int) -> None:
            nonlocal draw
            if draw is None and time.monotonic() - start >= _QUIET_SECONDS:
                draw = stack.enter_context(_bar(last - first)) if _is_interactive() else lambda _: None
            if draw:
                draw(sequence - first)

        yield advance


def _is_interactive() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


@contextmanager
def _bar(total: int) -> Iterator[Callable[[int], None]]:
    if "ipykernel" in sys.modules:  # rich needs ipywidgets there
        yield from _text_bar(total)
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = (_TEXT, BarColumn(), MofNCompleteColumn(), "records", TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        bar.console.show_cursor()  # Ctrl-C ends the command at once, and would leave it hidden
        task = bar.add_task("", total=total)
        yield lambda done: bar.update(task, completed=done)


def _text_bar(total: int) -> Iterator[Callable[[int], None]]:
    shown = -1

    def draw(done: int) -> None:
        nonlocal shown
        if (filled := 20 * done // total) != shown:
            shown = filled
            print(f"\r{_TEXT} [{'#' * filled:20}]", end="", file=sys.stderr, flush=True)

    yield draw
    print(file=sys.stderr)
