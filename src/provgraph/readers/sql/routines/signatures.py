"""What a routine's callers need to know of it. It is stored as a definition, so that it reaches other files."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from provgraph.model.names import Column, Name

GUARD = -1  # stands for the conditions under which a call is made, as if they were an argument
ROWS = "#rows"  # of an argument that is a table, a collection or a cursor
WHOLE = "#value"


class Slot(NamedTuple):
    """A parameter."""

    name: str
    mode: str
    optional: bool
    type: str = ""


class Effect(NamedTuple):
    """An edge that a call makes, from a part of one argument."""

    slot: int
    part: str  # WHOLE, ROWS, or a field's key
    position: int  # of that field, or -1
    dataset: int  # by position in the signature's
    column: str | None
    kind: str
    opaque: bool
    assumed: bool = False
    masking: str = ""  # MASKED or UNMASKED, if the routine hides the value or brings it back


class RoutineOutput(NamedTuple):
    """A dataset that a routine writes or returns."""

    key: tuple[str, ...]
    parts: tuple[str, ...]
    columns: tuple[Column, ...]
    role: str = ""  # result, value (one scalar), out (the parameters that it sets), or nothing
    complete: bool = True
    sourced: bool = True  # otherwise it is computed from the arguments alone, and is no dataset


@dataclass(slots=True)
class Signature:
    label: str
    kind: str
    slots: Sequence[Slot] = ()
    places: list[RoutineOutput] = field(default_factory=list)
    effects: list[Effect] = field(default_factory=list)

    def takes(self, names: Sequence[str]) -> bool:
        """Whether arguments of these names, which are empty for those given by position, fit."""
        slots = [slot for slot in self.slots if slot.mode != "out" or len(names) == len(self.slots)]
        return sum(not slot.optional for slot in slots) <= len(names) <= len(slots)

    def packed(self, overload: str) -> Column:
        body = [self.kind, self.slots, self.places, self.effects]
        return Column(overload, self.label, json.dumps(body, separators=(",", ":")))

    @classmethod
    def unpacked(cls, column: Column) -> "Signature":
        kind, slots, places, effects = json.loads(column.type)
        return cls(
            column.name,
            kind,
            [Slot(*slot) for slot in slots],
            [
                RoutineOutput(tuple(key), tuple(parts), tuple(Column(*c) for c in own), *rest)
                for key, parts, own, *rest in places
            ],
            [Effect(*effect) for effect in effects],
        )


def parameter_name(namespace: str, routine: int, slot: int, part: str = WHOLE, position: int = -1) -> Name:
    """Stands for an argument while a routine is read. Its edges become effects, and are never stored."""
    return Name(namespace, ("", "parameter", str(routine), str(slot)), f"{position}:{part}")


def is_parameter(name: Name) -> bool:
    return name.dataset[:2] == ("", "parameter")
