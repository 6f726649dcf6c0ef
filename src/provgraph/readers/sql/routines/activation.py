"""What is known while the code of one routine, or of the script itself, is traced."""

from abc import ABC, abstractmethod
from collections import ChainMap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from provgraph.model.names import Column
from provgraph.model.routines import RoutineOutput, Signature
from provgraph.readers.flow.nodes import Field, Node, Relation
from provgraph.readers.sql.lexer import Piece
from provgraph.readers.sql.parse.statement import Statement
from provgraph.readers.sql.routines import (
    values,
)
from provgraph.readers.sql.routines.blocks import Path, ScriptStep, Sql
from provgraph.readers.sql.routines.ledger import Ledger
from provgraph.readers.sql.routines.library import Library
from provgraph.readers.sql.routines.state import Kind, Machine, Variable
from provgraph.readers.sql.routines.values import Value
from provgraph.readers.sql.table_state import Table
from provgraph.readers.sql.tables import Tables


@dataclass(slots=True)
class Script:
    """The state that all the routines of one file share."""

    tables: Tables
    library: Library
    ledger: Ledger = field(default_factory=Ledger)
    packages: dict[str, ChainMap[str, Variable]] = field(default_factory=dict)
    parsed_ahead: dict[Piece, tuple[Statement, bool]] = field(default_factory=dict)
    constant_forms: set[str] = field(default_factory=set)
    unloaded: dict[str, str] = field(default_factory=dict)  # users' functions, by their names in lower case
    notes: dict[str, None] = field(default_factory=dict)
    routines: int = 0
    # Takes a statement and the means to trace it, and may apply an earlier result instead; see reuse.py.
    reuse: Callable[["Activation", Sql, Callable[[], bool | None]], bool | None] | None = None


@dataclass(slots=True)
class Output:
    """What a routine returns, collected while its body is traced."""

    signature: Signature
    serial: int
    overload: str = ""  # separates its datasets from those of an earlier overload
    kind: Kind | None = None  # of what a function returns
    variables: list[Variable] = field(default_factory=list)  # the parameters that it sets
    columns: dict[Table, dict[str, Column]] = field(default_factory=dict)
    roles: dict[Table, str] = field(default_factory=dict)
    incomplete: set[Table] = field(default_factory=set)
    passed_on: list[RoutineOutput] = field(default_factory=list)  # the results of the procedures that it calls


class Activation(ABC):
    """The state of one routine, or of the script itself. `Interpreter` adds the means to run its code."""

    def __init__(self, script: Script, routine: tuple[Column, ...] = (), machine: Machine | None = None) -> None:
        self.script = script
        self.tables = script.tables
        self.rules = script.tables.rules
        self.routine = routine
        self.label = script.library.label(routine)
        self.machine = machine or Machine(script.tables)
        self.output: Output | None = None
        self.called: Node | None = None  # the conditions under which a caller calls it
        self.relations: dict[str, Relation] = {}  # tables that only this code sees, such as a trigger's `inserted`
        self.captured: list[Relation] | None = None  # where the results of queries go, if not to the caller
        self.cursors: dict[Variable, tuple[int, Node]] = {}  # how many loops each is opened in, and what picks its row
        self.used: set[Value] = set()  # the values that have been read from variables
        self.unopened: dict[Variable, None] = {}
        self.on_no_row: list[ScriptStep] | None = None
        self.exports = False  # in a package's specification
        self.current = Piece("", 1, 0)  # the statement that is running
        self.rows: Relation | None = None  # what it gives, if it is a query
        self.previous_rows: Relation | None = None  # those of the statement before, for Snowflake's RESULT_SCAN
        self.depth = 0  # of dynamic SQL
        self.early = False  # a cursor's query is read without being opened, so its variables may not be set yet
        self.prefers = "variable" if self.rules.variables_hide_columns else ""  # or "column", for a name that is both

    @property
    def procedural(self) -> bool:
        """Whether the code is in a routine or a block, or has declared variables."""
        machine = self.machine
        return bool(
            self.routine or machine.frames[1:] or machine.conditions or machine.state.escapes or machine.declares
        )

    @abstractmethod
    def value_of(self, variable: Variable) -> Value:
        """Return what a variable holds. For a cursor that is not open, that is the rows which it would have."""

    def variable(self, path: Path) -> tuple[Variable | None, Path]:
        """Return the variable that a dotted name starts with, and the fields that follow it."""
        names, keys = self.machine.names, [part.name.lower() for part in path]
        if keys and keys[0] in names:
            return names[keys[0]], path[1:]
        if len(keys) > 1:  # qualified by its package, its routine or its block
            labels = (frame.label for frame in self.machine.frames)
            members = self.script.packages.get(keys[0]) or (names if keys[0] in labels else None)
            if members and keys[1] in members:
                return members[keys[1]], path[2:]
        return None, ()

    def current_row(self) -> Value:
        """Return the OUT parameters of a PostgreSQL function as one record."""
        held = self.output.variables if self.output else []
        return Value(
            values.record(
                [Field(self.rules.word(variable.name), self.machine.read(variable).node) for variable in held]
            )
        )

    def shared_variables(self) -> list[Variable]:
        """Return the visible variables that several routines use."""
        return [variable for variable in self.machine.names.values() if variable.shared]

    @contextmanager
    def apart(self, conditions: list[Node], captured: list[Relation] | None) -> Iterator[None]:
        """Hide the surrounding variables, except the session's, while dynamic SQL runs under these conditions."""
        machine = self.machine
        saved = (machine.names, len(machine.conditions), self.captured)
        tables, path, home = self.tables, self.tables.search_path, self.tables.home
        if self.rules.dynamic_sql_is_batch:
            tables.home = []
        sees = self.rules.dynamic_sql_sees_variables
        machine.names = machine.names.new_child() if sees else ChainMap({}, machine.session)
        machine.conditions += conditions
        self.captured = self.captured if captured is None else captured
        self.depth += 1
        try:
            yield
        finally:
            machine.names, depth, self.captured = saved
            if self.rules.dynamic_sql_is_batch:
                tables.search_path, tables.home = path, home
            del machine.conditions[depth:]
            self.depth -= 1
