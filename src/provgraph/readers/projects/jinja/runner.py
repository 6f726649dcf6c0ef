"""Runs a template once for each outcome of its unknown conditions. This runs inside the sandbox."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from types import TracebackType

from jinja2 import TemplateNotFound, TemplateRuntimeError, TemplateSyntaxError
from jinja2.exceptions import SecurityError

from provgraph.model.errors import InputError
from provgraph.readers.projects.jinja.choices import Choices
from provgraph.readers.projects.jinja.compiler import MAX_OUTPUT, compiled, last_line, with_lines
from provgraph.readers.projects.jinja.environment import SCOPE
from provgraph.readers.projects.jinja.renderings import Failure, Renderings, UnknownCall
from provgraph.readers.projects.jinja.unknown import COLUMN_TYPE, unknown_calls
from provgraph.readers.sandbox import TOO_LARGE, TOO_LONG, OutOfTime
from provgraph.readers.sql import lexer
from provgraph.readers.sql.preprocess.lines import MappedText

Scope = Callable[[str], object]  # gives the value of a name that the template does not set

MAX_IDLE_OUTPUT = 200_000  # characters, from runs that name nothing new. It bounds the cost of large templates
_WORD = re.compile(rf"{lexer.STRING}|(\w+)")


class RefusedError(InputError):
    """The template exceeded a limit, or accessed something forbidden. No other branch is tried after this."""


class RaisedError(TemplateRuntimeError):
    """The template raised an error on purpose, so this branch is not one that its caller would take."""


def rendered(source: str, scope: Scope) -> MappedText:
    """Render a template once, with its lines mapped to the source."""
    with template_errors():
        pieces, size = [], 0
        output = compiled(source, marked=True).generate({SCOPE: scope})
        while batch := list(islice(output, 1000)):
            pieces += batch
            if (size := size + sum(map(len, batch))) > MAX_OUTPUT:
                message = f"the template prints more than {MAX_OUTPUT:,} characters, which is the limit."
                raise RefusedError(message, last_line("".join(batch)))
        return with_lines("".join(pieces), source)


def run_all_branches(run: Callable[[], MappedText], once: bool = False) -> Renderings:
    """Call `run` for each outcome of the unknown conditions, and collect the distinct outputs.

    If every run fails, the first error is raised. With `once`, it stops after the first run that succeeds.
    """
    choices = Choices()
    texts: dict[str, MappedText] = {}
    errors: list[InputError] = []
    calls: dict[str, UnknownCall] = {}
    unknown_calls.set(calls)
    words: set[str] = set()
    idle = 0
    for _ in choices.runs():
        try:
            text = run()
        except RefusedError:
            raise
        except InputError as error:
            errors.append(error)
        else:
            texts.setdefault(text.text, text)
            new = set(_WORD.findall(text.text)) - words
            words |= new
            idle += 0 if new - {""} else len(text.text)
            if once or idle > MAX_IDLE_OUTPUT:
                break
    if not texts:
        raise errors[0]
    failures = (Failure(str(error), error.line) for error in errors if not isinstance(error.__cause__, RaisedError))
    left = choices.not_taken
    only_types = bool(left) and all(COLUMN_TYPE in subject for subject in left)
    outputs = list(texts.values())
    return Renderings(outputs, calls, list(dict.fromkeys(failures)), not left, not choices.untried, only_types)


@contextmanager
def template_errors() -> Iterator[None]:
    """Convert any error of a template to an `InputError` with its line."""
    try:
        yield
    except InputError:
        raise
    except (Exception, OutOfTime) as error:
        line = _first_line(error.__traceback__)
        if isinstance(error, OutOfTime | MemoryError):
            raise RefusedError(TOO_LONG if isinstance(error, OutOfTime) else TOO_LARGE, line or 1) from None
        if isinstance(error, SecurityError):
            raise RefusedError(f"the template is refused: {error}.", line or 1) from None
        if isinstance(error, TemplateSyntaxError):
            cause = f"syntax error in Jinja: {str(error.message).rstrip('.')}."
        elif isinstance(error, TemplateNotFound):
            cause = f"the template includes {error.name}, which is not among the files beside it."
        elif isinstance(error, RecursionError):
            cause = "the template's macros call each other without end, or are nested too deeply."
        else:
            cause = f"the template fails: {' '.join(str(error).split())[:300].rstrip('.')}."
        raise InputError(cause, line or getattr(error, "lineno", 1)) from error


def _first_line(traceback: TracebackType | None) -> int:
    """Return the line of an error in the outermost template, or 0.

    Jinja rewrites the frames of ordinary exceptions only, so both forms of frame are handled.
    """
    while traceback is not None:
        frame = traceback.tb_frame
        if template := frame.f_globals.get("__jinja_template__"):
            return int(template.get_corresponding_lineno(traceback.tb_lineno))
        if "__jinja_exception__" in frame.f_globals:
            return traceback.tb_lineno
        traceback = traceback.tb_next
    return 0
