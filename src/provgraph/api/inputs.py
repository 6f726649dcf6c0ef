"""Reads what users hand to the command line or the server, by the same rules as a load."""

from io import BytesIO
from typing import Any, BinaryIO

from provgraph.model.errors import InputError
from provgraph.readers.files.text import decode
from provgraph.readers.projects.scripts.paths import target_parts

__all__ = ["decode", "single_event", "target_name"]


def single_event(file: BinaryIO) -> Any:
    """Return the OpenLineage event in a file. Raise `InputError` unless it holds exactly one."""
    from provgraph.readers.openlineage.files import events_in

    events = list(events_in(BytesIO(file.read())))
    for line, _, error, _ in events:
        if error:
            raise InputError(f"{file.name}:{line}: {error}")
    if len(events) != 1:
        raise InputError(f"{file.name} must hold one event, but holds {len(events)}.")
    if events[0][1] is None:  # it would be taken for no event, and only a note would be added
        raise InputError(f"{file.name} must hold an event, but holds null.")
    return events[0][1]


def target_name(pattern: str, path: str) -> str | None:
    """Return the table that a `--target` pattern gives a file, in lower case, or None if it does not fit."""
    try:
        return ".".join(text for text, _ in target_parts(pattern, path)).lower()
    except InputError:
        return None
