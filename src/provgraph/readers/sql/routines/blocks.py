"""The syntax tree of procedural code, which is the same for every dialect."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlglot import exp

from provgraph.model.errors import InputError
from provgraph.readers.sql.lexer import Piece

Path = tuple[exp.Identifier, ...]


class Target(NamedTuple):
    """A variable, or a field of one, that is assigned."""

    path: Path
    element: bool = False  # one element of a collection, so the others keep their values
    keys: tuple[Piece, ...] = ()  # what says which element


class Parameter(NamedTuple):
    """A routine's or a cursor's parameter, a declared variable, or a field of a record type."""

    name: exp.Identifier | None
    type: Piece | None = None
    default: Piece | None = None
    mode: str = "in"  # in, out or inout


class Argument(NamedTuple):
    value: Piece
    name: str = ""
    out: bool = False  # marked as OUTPUT at the call


@dataclass(slots=True)
class ScriptStep:
    """One statement or block of a script. `piece` locates it in its file."""

    piece: Piece


@dataclass(slots=True)
class Bad(ScriptStep):
    """Text that cannot be parsed."""

    error: InputError


@dataclass(slots=True)
class Sql(ScriptStep):
    """A statement for the SQL parser. The variables that take its result have been cut from its text."""

    into: Sequence[Target] = ()
    bulk: bool = False  # they are collections, and take every row
    discards: bool = False


@dataclass(slots=True)
class Dynamic(ScriptStep):
    """A statement that runs SQL from a string."""

    text: Piece
    using: Sequence[Argument] = ()
    into: Sequence[Target] = ()
    bulk: bool = False
    inserts: Piece | None = None  # the start of the INSERT that takes its results


@dataclass(slots=True)
class Invoke(ScriptStep):
    """A call of a procedure."""

    path: Path
    arguments: Sequence[Argument] = ()
    status: Target | None = None
    inserts: Piece | None = None


@dataclass(slots=True)
class Declare(ScriptStep):
    variable: Parameter
    constant: bool = False


@dataclass(slots=True)
class DeclareType(ScriptStep):
    path: Path
    fields: Sequence[Parameter] = ()
    element: Piece | None = None  # the type of its elements, if it is a collection or a cursor
    table: bool = False  # a T-SQL table type
    permanent: bool = False


@dataclass(slots=True)
class DeclareCursor(ScriptStep):
    name: exp.Identifier
    query: Sql
    parameters: Sequence[Parameter] = ()


@dataclass(slots=True)
class Assign(ScriptStep):
    target: Target
    value: Piece


@dataclass(slots=True)
class Evaluate(ScriptStep):
    """An expression whose value goes nowhere, as in PRINT. The functions that it calls may still write."""

    value: Piece


@dataclass(slots=True)
class Open(ScriptStep):
    cursor: Path
    arguments: Sequence[Argument] = ()
    query: Sql | Dynamic | None = None


@dataclass(slots=True)
class Fetch(ScriptStep):
    cursor: Path
    into: Sequence[Target] = ()
    bulk: bool = False


@dataclass(slots=True)
class If(ScriptStep):
    branches: list[tuple[Piece, list[ScriptStep]]]
    otherwise: list[ScriptStep] = field(default_factory=list)


class Counting(NamedTuple):
    """The bounds of a loop's counter."""

    bounds: Sequence[Piece]


class Elements(NamedTuple):
    collection: Piece


@dataclass(slots=True)
class Loop(ScriptStep):
    body: list[ScriptStep]
    label: str = ""
    condition: Piece | None = None
    variables: Sequence[Target] = ()
    over: Sql | Dynamic | Open | Counting | Elements | None = None


@dataclass(slots=True)
class Jump(ScriptStep):
    kind: str  # exit, continue, raise or goto
    label: str = ""  # or the name of the exception


@dataclass(slots=True)
class Label(ScriptStep):
    name: str


@dataclass(slots=True)
class Return(ScriptStep):
    value: Piece | Sql | Dynamic | None = None
    ends: bool = True  # otherwise it adds rows to the result, and the routine goes on


class Handler(NamedTuple):
    exceptions: tuple[str, ...]  # none if it catches all
    body: list[ScriptStep]
    resumes: bool = False


@dataclass(slots=True)
class Block(ScriptStep):
    body: list[ScriptStep]
    handlers: list[Handler] = field(default_factory=list)
    label: str = ""
    scoped: bool = True  # its declarations end with it


@dataclass(slots=True)
class Prefer(ScriptStep):
    """A directive that says what a name means from here on, if it is both a variable's and a column's."""

    winner: str  # variable, column, or nothing for the database's usual rule


@dataclass(slots=True)
class EndBatch(ScriptStep):
    """T-SQL's GO, which ends the scope of variables."""


@dataclass(slots=True)
class Returns:
    """The declared result of a function."""

    type: Piece | None = None
    columns: Sequence[Parameter] = ()
    rows: bool = False
    variable: exp.Identifier | None = None  # the table variable that holds the result


@dataclass(slots=True)
class Trigger(ScriptStep):
    """The binding of a routine, or of a named function, to a table."""

    table: Path
    function: Path = ()
    when: str = ""  # the condition under which that function runs
    rows: dict[str, str] = field(default_factory=dict)  # other names for the new and old rows and tables
    columns: list[exp.Identifier] = field(default_factory=list)  # those whose update it asks about
    name: str = ""  # its own, if it names a function


@dataclass(slots=True)
class Routine(ScriptStep):
    kind: str  # procedure, function or trigger
    path: Path
    body: list[ScriptStep]
    parameters: Sequence[Parameter] = ()
    returns: Returns | None = None
    trigger: Trigger | None = None
    nested: bool = False  # in a package or a block, whose variables it shares
    temporary: dict[str, bool] = field(default_factory=dict)  # the #tables that it uses, and whether it creates each


@dataclass(slots=True)
class Package(ScriptStep):
    path: Path
    body: list[ScriptStep]
    specification: bool = False


def walk(steps: Iterable[ScriptStep], routines: bool = False) -> Iterator[ScriptStep]:
    """Yield every step in the order in which it is written. Routines are entered only if `routines` is set."""
    for step in steps:
        yield step
        if isinstance(step, If):
            for body in (*(body for _, body in step.branches), step.otherwise):
                yield from walk(body, routines)
        elif isinstance(step, Loop | Block) or (routines and isinstance(step, Routine | Package)):
            yield from walk(step.body, routines)
        if isinstance(step, Block):
            for handler in step.handlers:
                yield from walk(handler.body, routines)


def assigned_names(steps: Iterable[ScriptStep]) -> set[str]:
    """Return the names of the variables that the steps may assign."""
    names: set[str] = set()
    for step in walk(steps, routines=True):
        targets = [step.target] if isinstance(step, Assign) else step.variables if isinstance(step, Loop) else ()
        for target in step.into if isinstance(step, Sql | Dynamic | Fetch) else targets:
            names.update(part.name.lower() for part in target.path)
        if isinstance(step, Invoke):
            names.update(argument.value.text.lower() for argument in step.arguments)
    return names
