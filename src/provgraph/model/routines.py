"""What other files need to know about a routine: its signature, its triggers, and the tables that it borrows."""

from collections.abc import Sequence
from typing import NamedTuple

from provgraph.model.names import Column, Name

# The topics. Each is the suffix of the `routine_name` under which a file defines that knowledge.
SIGNATURE = "signature"  # its facts are a `Signature` for each overload
TRIGGERS = "triggers"  # a `TriggerBinding` for each use of a trigger function
CURSORS = "cursors"  # a `PackageCursor` for each cursor in a package's specification
LENT_TABLES = "lent tables"  # a `LentTable` for each temporary table that a caller holds for a procedure
PACKAGE = "package"  # its columns are the variables in a package's specification
TYPE = "type"  # its columns are a type's fields
TEMPORARY = "temporary"  # a temporary table of this name is left for other code to find

GUARD = -1  # the slot of the conditions under which a call is made, which are passed like an argument
ROWS = "#rows"  # the part of a table, collection or cursor argument that decides which rows it has
WHOLE = "#value"  # the whole of an argument


class Slot(NamedTuple):
    """A parameter of a routine."""

    name: str
    mode: str  # in, out or inout
    optional: bool
    type: str = ""


class Effect(NamedTuple):
    """An edge that a call makes, from a part of one argument to one of the routine's outputs."""

    slot: int
    part: str  # WHOLE, ROWS, or a field's key
    position: int  # of that field, or -1
    output: int  # a position in `Signature.outputs`
    column: str | None
    kind: str
    opaque: bool
    assumed: bool = False
    masking: str = ""  # MASKED or UNMASKED, if the routine hides the value or reveals it


class RoutineOutput(NamedTuple):
    """A dataset that a routine writes or returns."""

    key: tuple[str, ...]
    parts: tuple[str, ...]
    columns: tuple[Column, ...]
    role: str = ""  # result, value (one scalar), out (the parameters that it sets), or nothing for a table
    complete: bool = True
    sourced: bool = True  # otherwise it is computed from the arguments alone, and is not stored as a dataset


class Signature(NamedTuple):
    """The parameters of one overload of a routine, and where a call sends its arguments."""

    overload: str  # tells it from other routines of the same name
    label: str
    kind: str  # procedure or function
    slots: tuple[Slot, ...] = ()
    outputs: tuple[RoutineOutput, ...] = ()
    effects: tuple[Effect, ...] = ()

    def takes(self, names: Sequence[str]) -> bool:
        """Return whether a call with these arguments fits. The name of a positional argument is empty."""
        slots = [slot for slot in self.slots if slot.mode != "out" or len(names) == len(self.slots)]
        return sum(not slot.optional for slot in slots) <= len(names) <= len(slots)


class TriggerBinding(NamedTuple):
    """A table on which a PostgreSQL trigger runs a function."""

    table: tuple[str, ...]
    parts: tuple[str, ...]
    aliases: tuple[tuple[str, str], ...]  # each other name for the changed rows, with "new" or "old"
    when: str  # the trigger's condition, as SQL


class PackageCursor(NamedTuple):
    """A cursor that a package's specification declares for its body."""

    name: str
    parameters: tuple[str, ...]
    query: str


class LentTable(NamedTuple):
    """A temporary table that a caller has created for a procedure."""

    name: str
    columns: tuple[Column, ...]  # none if they are not all known


def parameter_name(namespace: str, routine: int, slot: int, part: str = WHOLE, position: int = -1) -> Name:
    """Return the placeholder for an argument while a routine is read. Its edges become effects, and are not stored."""
    return Name.of(namespace, "parameter", str(routine), str(slot)).child(f"{position}:{part}")
