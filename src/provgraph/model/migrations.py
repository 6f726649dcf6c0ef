"""What a migration does, in order, and what later migrations leave of it.

Each migration states a journal of events. The load replays all journals, and tells each migration the end state of its
events.

So the index needs no notion of order, and editing or deleting a migration leaves nothing to undo.
"""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from hashlib import sha256
from typing import Any, NamedTuple

from provgraph.model.lineage import ProcessEdge
from provgraph.model.names import Name

GONE = "no longer exists"  # in each problem about something that a migration has removed

# The kinds of fact name. Files state the first three, and the load answers with the others.
JOURNAL = "journal"
VOTES = "numbered-files"  # what the numbered files of a folder look like
SCHEMA_FILE = "schema-file"  # what the file declares, and does not build on each run
SERIES = "is-series"
END_STATES = "fates"

# The keys of votes. All but the first come with the name that they are about, and the file's order.
LOADS, CREATES, REVISES = "loads", "creates", "revises"
CLEARS = "clears"  # DROP IF EXISTS, with which many scripts start

# The actions of events, with what their `names` are.
TABLE = "table"  # the new table, then what its query names. Its columns are the `uses`
VIEW = "view"
ADD = "add"  # columns
DROP = "drop"  # a table, a view or columns
RENAME = "rename"  # the old name and the new, of a table or a column
SWAP = "swap"
DROP_SCHEMA = "drop schema"
ROUTINE = "routine"  # its name, then a trigger's table. The detail tells overloads apart
DROP_ROUTINE = "drop routine"
BIND = "bind"  # PostgreSQL's trigger function, and the table
UNBIND = "unbind"  # the table. The detail is the trigger's name
MOVE = "move"  # the targets of a statement that runs once
TRIGGERED = "triggered"  # the targets of a statement in the latest trigger
NEED = "need"  # a table that the statement alters or drops, and fails without
KEEP = "keep"  # all that the file has defined or described by its end
INHERIT = "inherit"  # a partition or an inheriting table, and its parent. The detail lists its own columns
DISINHERIT = "disinherit"
UNDROP = "undrop"  # a table or a schema
RENAME_ROUTINE = "rename routine"  # the old name and the new. The detail tells overloads apart
RENAME_SCHEMA = "rename schema"  # for its routines. Each table has an event of its own
ASK = "ask"  # what a question is about. The detail has its kind, and the key of its `Answer`

# The kinds of question: what only the whole series can tell a statement.
CHILDREN = "heirs"  # the tables that inherit from this one by now
MEMBERS = "members"  # the tables of a schema by now
DEFINED = "defined"  # whether a migration has defined the routine
UNDONE = "undone"  # whether an UNDROP takes this DROP back
LAST_NAME = "last name"  # of the routine that is defined next, if it is renamed
RESHAPES = "reshapes"  # whether the called routine alters or drops a table

RENAMED = "renamed"  # the topic under which a routine's old name has the keys of its next

# Words in the detail of an event.
CASCADE = "cascade"
COMPLETE = "complete"  # all its columns are known
FOLLOWS = "follows"  # the view follows what it reads through renames


class SeriesPosition(NamedTuple):
    """A migration's series, and its position in that."""

    series: str
    order: str  # compared as text


class Label(NamedTuple):
    """How an object is shown."""

    parts: tuple[str, ...]
    column: str = ""


class Event(NamedTuple):
    """One thing that a migration does. The constants above say what `names` and `detail` hold for each action."""

    action: str
    line: int
    names: tuple[Name, ...]
    detail: str = ""
    uses: tuple[Name, ...] = ()  # the other objects that it names
    edges: tuple[ProcessEdge, ...] = ()


class Journal(NamedTuple):
    """What one migration does, in order."""

    position: SeriesPosition
    events: tuple[Event, ...]
    labels: tuple[tuple[Name, Label], ...]


class Declaration(NamedTuple):
    """A table, view or routine that a schema file declares, and does not build on each run."""

    dataset: tuple[str, ...]


class Answer(NamedTuple):
    """What the load tells a migration under `END_STATES`: the `EndState` of an event, or the answer to an `ASK`."""

    key: str
    value: Any


class EndState(NamedTuple):
    """What is left of an event at the end of the series. An event that still holds unchanged has none."""

    void: bool = False  # what it defines or writes is gone
    names: tuple[tuple[Name, Name | None], ...] = ()  # what it uses, with the last name of each, if that differs
    targets: tuple[tuple[Name, Name | None], ...] = ()
    edges: tuple[tuple[int, ProcessEdge], ...] = ()  # each with the position of the event's edge that it comes from
    labels: tuple[tuple[Name, Label], ...] = ()
    missing: tuple[tuple[Name, str], ...] = ()  # what it still needs, and why that is gone


def final(dataset: Name) -> Name:
    """Return the name under which a migration asks for a dataset's shape after the last migration."""
    return Name.of(dataset.namespace, "final", *dataset.dataset)


def final_subject(name: Name) -> Name | None:
    """Return the dataset that a `final` name asks about, or None for any other name."""
    return Name(name.namespace, name.path) if name.kind == "final" else None


class Key(NamedTuple):
    """The keys under which an event's end state is looked up."""

    statement: str  # for a void event. It leaves out the edges, which may change once the statement is void
    content: str  # for any other, so that it never applies to other edges


def keyed(events: Iterable[Event]) -> Iterator[tuple[Key, Event]]:
    """Yield each event with its keys. Equal events are numbered, so that their keys differ."""
    seen: Counter[str] = Counter()
    for event in events:
        seen[statement := _json([event.action, event.line, event.names[:1]])] += 1
        parts = (f"{seen[statement]}{statement}", f"{seen[statement]}{_json(event)}")
        yield Key(*(sha256(part.encode()).hexdigest()[:16] for part in parts)), event


def _json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))
