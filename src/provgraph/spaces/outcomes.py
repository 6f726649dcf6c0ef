"""Reads one file against the catalog, and remembers what the catalog said."""

import gc
from dataclasses import dataclass
from typing import NamedTuple

from provgraph.model.errors import InputError
from provgraph.model.names import Name
from provgraph.model.revisions import Problem, Reading
from provgraph.model.shapes import Shape
from provgraph.readers.registry import Source, readers
from provgraph.spaces.catalog import RecordingCatalog, SpaceCatalog


class Input(NamedTuple):
    reader: str
    source: Source


@dataclass(frozen=True, slots=True)
class Outcome:
    input: Input
    reading: Reading
    told: dict[Name, Shape]


def failure(message: str, line: int = 1, fragment: str = "") -> Reading:
    return Reading("other-error", problems=(Problem(line, message, fragment),))


def read_input(given: Input, catalog: SpaceCatalog) -> Outcome:
    view = RecordingCatalog(catalog, given.source.job)
    try:
        reading = readers()[given.reader].read(given.source, view)
    except InputError as error:
        reading = failure(str(error), error.line, error.fragment)
    except Exception as error:  # a reader's own fault must cost only this file
        reading = failure(f"the {given.reader} reader failed on this file ({type(error).__name__}: {error!s:.200}).")
    gc.collect(0)  # syntax trees are cyclic, and far cheaper to free while they are still in the processor's cache
    return Outcome(given, reading, view.told)
