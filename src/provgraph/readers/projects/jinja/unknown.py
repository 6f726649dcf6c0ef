"""Unknown values: what a template's caller, such as dbt or Airflow, would have supplied."""

import re
import sys
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from types import FrameType
from typing import Any

from provgraph.readers.projects.jinja.choices import current_choices
from provgraph.readers.projects.jinja.renderings import NO_SCHEMA, TableName, UnknownCall

COLUMN_TYPE = "type of column"  # one unknown for all columns, so that a run gives them all the same type
_MAX_TEXT = 160
_NOT_IN_PLACEHOLDER = re.compile(r"""['"`{}\\;\0]|--|/\*""")
# Keyword arguments and keys that hold something other than a column.
_NOT_A_COLUMN = re.compile(
    r"type|alias|part|format|prefix|suffix|zone|tz|unit|delim|sep|default|label|desc|schema|database|table|var|package"
    r"|currency|pattern|except|exclu"
)

unknown_calls: ContextVar[dict[str, UnknownCall]] = ContextVar("unknown_calls")  # by placeholder


def template_frames() -> Iterator[FrameType]:
    """Yield the frames of the running templates, innermost first."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if "__jinja_template__" in frame.f_globals:
            yield frame
        frame = frame.f_back


def template_line() -> int:
    """Return the current line of the outermost template."""
    frames = list(template_frames())
    return frames[-1].f_globals["__jinja_template__"].get_corresponding_lineno(frames[-1].f_lineno) if frames else 1


def decide(subject: str, question: str = "") -> bool:
    """Return this run's answer to a question about an unknown value."""
    frame = next(template_frames(), None)
    return current_choices.get().decide(frame and (frame.f_code, frame.f_lineno), subject, question)


class Unknown:
    """A value that is not known.

    It prints as `{{ text }}`, a loop over it runs once, and whatever is computed from it is unknown too.
    """

    __slots__ = ("_call", "_text")

    def __init__(self, text: str, call: UnknownCall | None = None) -> None:
        self._text = " ".join(_NOT_IN_PLACEHOLDER.sub("", text[: _MAX_TEXT * 2]).split())[:_MAX_TEXT]
        self._call = call

    def __str__(self) -> str:
        placeholder = "{{ " + ("" if self._text[:1].isidentifier() else "value ") + self._text + " }}"
        if self._call and self._call.cause:
            unknown_calls.get({}).setdefault(placeholder, self._call)
        return placeholder

    __repr__ = __str__

    def __bool__(self) -> bool:
        return decide(self._text)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Unknown) and other._text == self._text

    def __hash__(self) -> int:
        return hash(self._text)

    def __iter__(self) -> Iterator["Unknown"]:
        yield self["item"]

    def __getitem__(self, key: object) -> "Unknown":
        return Unknown(f"{self._text}.{key}" if isinstance(key, str) else f"{self._text}[{text_of(key)}]", self._call)

    def __call__(self, /, *arguments: object, **keywords: object) -> "Unknown":
        keywords = {name: value for name, value in keywords.items() if name not in ("_loop_vars", "_block_vars")}
        listed = [*map(text_of, arguments), *(f"{name}={text_of(value)}" for name, value in keywords.items())]
        values = [self, *_values_in([arguments, keywords])]
        calls = [value._call for value in values if isinstance(value, Unknown) and value._call]
        texts = [value for value in values if isinstance(value, str)]
        tables = [str(value) for value in values if isinstance(value, TableName)]
        call = UnknownCall(
            self._call.cause if self._call else f"the macro {self._text} is not defined",
            tuple(dict.fromkeys([*texts, *(text for inner in calls for text in inner.texts)])),
            tuple(dict.fromkeys([*tables, *(table for inner in calls for table in inner.tables)])),
            self._call.advice if self._call else "",
        )
        return Unknown(f"{self._text}({', '.join(listed)})", call)


def _values_in(value: object, depth: int = 0) -> Iterator[object]:
    """Yield the values in nested arguments, without those whose key shows that they are not columns."""
    if isinstance(value, Mapping):
        value = [inner for key, inner in value.items() if not _NOT_A_COLUMN.search(str(key)) or _is_table(inner)]
    if not isinstance(value, list | tuple):
        yield value
    elif depth < 5:
        for inner in value:
            yield from _values_in(inner, depth + 1)


def _is_table(value: object) -> bool:
    return isinstance(value, TableName)


def text_of(value: object) -> str:
    """Return a short description of a value, for use in a placeholder."""
    if isinstance(value, Unknown):
        return value._text
    if isinstance(value, list | tuple | Mapping):
        return "[...]"
    return (
        str(value)[:_MAX_TEXT].replace(f"{NO_SCHEMA}.", "")
        if isinstance(value, str | int | float | TableName | None)
        else "..."
    )


def constant(text: str) -> Unknown:
    """Return an unknown constant, such as the time of the run. Calls of its methods are not reported as macros."""
    return Unknown(text, UnknownCall(""))


def derived(text: str, *inputs: Any) -> Unknown:
    """Return an unknown value that is computed from others. It keeps the macro call that they came from, if any."""
    return Unknown(text, next((value._call for value in inputs if isinstance(value, Unknown) and value._call), None))


def is_unknown(value: object) -> bool:
    """Return whether a value is unknown, or is text that contains a placeholder."""
    return isinstance(value, Unknown) or (isinstance(value, str) and "{{ " in value and " }}" in value)
