"""Walks a script's blocks in order, and traces each statement with the variables and conditions that hold there."""

import re
from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

from sqlglot import exp

from provgraph.model.errors import InputError
from provgraph.model.names import Column
from provgraph.readers.flow.nodes import Field, Node, Relation
from provgraph.readers.sql.lexer import Piece
from provgraph.readers.sql.parse.statement import Statement, parse
from provgraph.readers.sql.query import expressions, select
from provgraph.readers.sql.query.scopes import Scope
from provgraph.readers.sql.routines import (
    blocks,
    control,
    cursors,
    definitions,
    dropped_tables,
    dynamic,
    outputs,
    shadowed_builtins,
    statements,
    temp_tables,
    values,
    variables,
)
from provgraph.readers.sql.routines.blocks import Step, Target
from provgraph.readers.sql.routines.ledger import Ledger
from provgraph.readers.sql.routines.library import Library
from provgraph.readers.sql.routines.names import Names
from provgraph.readers.sql.routines.outputs import Output
from provgraph.readers.sql.routines.state import Machine, Variable
from provgraph.readers.sql.routines.syntax import embedded
from provgraph.readers.sql.routines.syntax.tokens import Tokens
from provgraph.readers.sql.routines.values import Value
from provgraph.readers.sql.script import Context
from provgraph.readers.sql.tables import Tables

MAX_STATEMENT_LENGTH = 2_000_000
_MESSAGE = re.compile(r"""select\s*('(?:[^']++|'')*+'|"[^"]*")""", re.IGNORECASE)

T = TypeVar("T")


@dataclass(slots=True)
class Script:
    """What all the routines of one file share."""

    tables: Tables
    library: Library
    ledger: Ledger = field(default_factory=Ledger)
    packages: dict[str, ChainMap[str, Variable]] = field(default_factory=dict)
    foreseen: dict[Piece, tuple[Statement, bool]] = field(default_factory=dict)
    constant_forms: set[str] = field(default_factory=set)
    unloaded: dict[str, str] = field(default_factory=dict)  # users' functions, by their names in lower case
    notes: dict[str, None] = field(default_factory=dict)
    routines: int = 0


class Interpreter:
    """Runs one routine, or the script itself."""

    def __init__(self, script: Script, routine: tuple[Column, ...] = (), machine: Machine | None = None) -> None:
        self.script = script
        self.tables = script.tables
        self.rules = script.tables.rules
        self.routine = routine
        self.label = script.library.label(routine)
        self.machine = machine or Machine(script.tables)
        self.names = Names(self)
        self.output: Output | None = None
        self.called: Node | None = None  # the conditions under which a caller calls it
        self.relations: dict[str, Relation] = {}  # tables that only this code sees, such as a trigger's `inserted`
        self.captured: list[Relation] | None = None  # where the results of queries go, if not to the caller
        self.cursors: dict[Variable, tuple[int, Node]] = {}  # how many loops each is opened in, and what picks its row
        self.used: set[Value] = set()  # the values that have been read from variables
        self.unopened: dict[Variable, None] = {}
        self.on_no_row: list[Step] | None = None
        self.exports = False  # in a package's specification
        self.current = Piece("", 1, 0)  # the statement that is running
        self.rows: Relation | None = None  # what it gives, if it is a query
        self.previous_rows: Relation | None = None  # those of the statement before, for Snowflake's RESULT_SCAN
        self.depth = 0  # of dynamic SQL
        self.early = False  # a cursor's query is read without being opened, so its variables may not be set yet
        self.prefers = "variable" if self.rules.variables_hide_columns else ""  # or "column", for a name that is both

    @property
    def procedural(self) -> bool:
        machine = self.machine
        return bool(
            self.routine or machine.frames[1:] or machine.conditions or machine.state.escapes or machine.declares
        )

    def script_steps(self, steps: list[Step]) -> None:
        self.script.foreseen |= dropped_tables.foreseen(steps, self.tables)
        self.steps(steps)
        self.close_cursors()

    def steps(self, steps: Sequence[Step]) -> None:
        forms = self.script.constant_forms  # they stand for what was traced only while nothing else happens
        forms.clear()
        for step in steps:
            frames, conditions, names = len(self.machine.frames), len(self.machine.conditions), self.machine.names
            self.current = step.piece
            self.previous_rows, self.rows = self.rows, None
            try:
                _ACTIONS[type(step)](self, step)
            except Exception as error:  # whatever goes wrong in one statement must not cost the others
                self.script.ledger.fail(step.piece, error)
                del self.machine.frames[frames:], self.machine.conditions[conditions:]
                self.machine.names = names
            if not isinstance(step, blocks.Sql | blocks.EndBatch):
                forms.clear()

    def trace(self, owner: Piece, piece: Piece, operation: str, action: Callable[[Scope], T]) -> T | None:
        """Parse a statement, or a part of the statement `owner`, act on it, and record what it does."""
        ledger = self.script.ledger
        try:
            if len(piece.text) > MAX_STATEMENT_LENGTH:
                raise InputError(
                    f"the statement is longer than {MAX_STATEMENT_LENGTH:,} characters, which is the limit.", 0
                )
            plain = embedded.parsable(piece, self.rules) if self.procedural else piece
            plain = dynamic.with_known_names(self, plain)
            if message := _MESSAGE.fullmatch(plain.text.rstrip()):  # the parser takes it for an alias of SELECT
                plain = plain._replace(text=f"SELECT ({message[1]})")
            statement, doomed = self.script.foreseen.get(plain) or (parse(plain, self.rules), False)
            shadowed_builtins.restore(self, statement)
            context = Context(self.rules, self.tables, statement, doomed, self.routine, self.machine.guards)
            context.outside, context.operation = self.names, operation
            context.in_block = self.procedural or self.depth > 0
            context.variables_first = self.prefers == "variable"
            result = action(Scope(context))
            temp_tables.check(self, context)
        except Exception as error:  # whatever goes wrong in one statement must not cost the others
            ledger.fail(owner, error, None if piece is owner else piece)
            return None
        if self.output is not None:
            outputs.note_results(self.output, context)
            self._guard_by_callers(context)
        ledger.record(
            owner, context, context.operation, self.label, _moves_data(context, owner is piece or not operation)
        )
        return result

    def _guard_by_callers(self, context: Context) -> None:
        called = [self.called] if self.called else []
        for write in context.writes:
            if write.table.type != "routine" and write.table.name not in context.relayed:
                if context.operation == "UPDATE":
                    write.fields = [Field(column, Node([node], called)) for column, node in write.fields]
                else:
                    write.rows = Node(control=[write.rows, *called])

    def value(self, owner: Piece, piece: Piece, operation: str, name: str = "") -> Value | None:
        """The value of an expression, or None if it cannot be read, which is reported."""
        if (variable := self.machine.names.get(piece.text.lower())) is not None:
            return self.value_of(variable)
        if piece.text.isdecimal() and piece.text.isascii():
            return Value(Node(), texts=((values.Written(piece.text, piece.line),),))
        # In PL/pgSQL an expression may have a FROM clause.
        bare = self.rules.expressions_take_from and Tokens.of(piece, self.rules).until(("from",)).text != piece.text

        def evaluate(scope: Scope) -> Value:
            tree = scope.context.statement.tree
            if isinstance(tree, exp.Select) and len(tree.expressions) == 1 and not tree.args.get("from_"):
                return self.names.evaluate(tree.expressions[0].unalias(), scope, name)
            relation = select.query(tree, scope)
            return Value(Node((item.node for item in relation.items), [relation.rows]))

        text = f"SELECT {piece.text}" if bare else f"SELECT ({piece.text})"
        return self.trace(owner, piece._replace(text=text), operation, evaluate)

    def condition(self, owner: Piece, piece: Piece, role: str) -> list[Node]:
        def terms(scope: Scope) -> list[Node]:
            return expressions.conditions(scope.context.statement.tree.args["where"], role, scope)

        operation = "IF" if role == "if" else "WHILE"
        return self.trace(owner, piece._replace(text=f"SELECT 1 WHERE {piece.text}"), operation, terms) or []

    def value_of(self, variable: Variable) -> Value:
        """A cursor that is not open stands for the rows that it would have."""
        if variable.cursor is not None and variable not in self.cursors:
            name = exp.Identifier(this=variable.name, quoted=False)
            names, self.machine.names = self.machine.names, self.machine.names.new_child({variable.name: variable})
            self.cursors[variable] = (0, Node())  # so that a query which names its own cursor ends
            early, self.early = self.early, True
            try:
                return cursors.opened(self, blocks.Open(variable.cursor.piece, (name,)))
            finally:
                self.machine.names, self.early = names, early
                del self.cursors[variable]
        self.used.add(value := self.machine.read(variable))
        return value

    def close_cursors(self) -> None:
        """The query of a cursor that is never opened still names its columns."""
        for variable in [one for one in self.unopened if self.machine.names.maps[0].get(one.name) is one]:
            self.value_of(variable)

    def assign(self, target: Target, value: Value, by_position: bool = False) -> None:
        variables.assign(self, target, value, by_position)

    def assign_to(self, written: Piece, value: Value) -> None:
        """For an OUT argument. One that is no variable takes nothing."""
        with suppress(InputError):
            target = embedded.target(Tokens.of(written, self.rules))
            if self.names.variable(target.path)[0] or written.text.startswith("@"):
                self.assign(target, value, by_position=True)

    def give(self, owner: Piece, value: Value, one_row: bool = False) -> None:
        if (output := self.output) is not None:
            piece = owner._replace(text="SELECT 1")
            self.trace(owner, piece, "RETURN", lambda scope: outputs.give(self, output, value, scope.context, one_row))

    def current_row(self) -> Value:
        """A PostgreSQL function's OUT parameters."""
        held = self.output.variables if self.output else []
        return Value(values.record([Field(self.rules.word(one.name), self.machine.read(one).node) for one in held]))

    def shared_variables(self) -> list[Variable]:
        return [variable for variable in self.machine.names.values() if variable.shared]

    @contextmanager
    def routine_named(self, name: tuple[Column, ...], shares: bool) -> Iterator["Interpreter"]:
        """An interpreter for a routine's body. The temporary tables that it makes end with it."""
        foresight = self.script.library.foresight
        before, path, deferred = self.machine.snapshot(), self.tables.search_path, foresight.deferred
        run = Interpreter(self.script, name, Machine(self.tables, self.machine.names if shares else None))
        run.machine.frames[0].label, run.depth = name[-1].name.lower(), self.depth
        run.unopened = self.unopened if shares else {}
        foresight.deferred = True
        try:
            with self.tables.within("routine", name):
                yield run
        finally:
            self.machine.restore(before)
            self.tables.search_path, foresight.deferred = path, deferred

    @contextmanager
    def apart(self, conditions: list[Node], captured: list[Relation] | None) -> Iterator[None]:
        """For dynamic SQL, which sees none of the variables around it but those of the session."""
        machine = self.machine
        saved = (machine.names, len(machine.conditions), self.captured)
        tables, path, home = self.tables, self.tables.search_path, self.tables.home
        if self.rules.dynamic_sql_is_batch:  # a batch of its own, which belongs to no schema and whose USE ends with it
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


def _moves_data(context: Context, whole: bool) -> bool:
    tree = context.statement.tree
    if whole and isinstance(tree, exp.Insert | exp.Update | exp.Delete | exp.Merge):
        return True
    if isinstance(tree, exp.Query):
        return tree.find(exp.Table) is not None
    return bool(context.writes) or (isinstance(tree, exp.Create) and tree.expression is not None)


_ACTIONS: dict[type[Step], Callable[[Interpreter, Any], object]] = {
    blocks.Bad: lambda run, step: run.script.ledger.fail(step.piece, step.error),
    blocks.Sql: statements.sql,
    blocks.Dynamic: statements.execute,
    blocks.Invoke: statements.call,
    blocks.Open: cursors.open_cursor,
    blocks.Fetch: cursors.fetch,
    blocks.Declare: variables.declare,
    blocks.DeclareType: variables.declare_type,
    blocks.DeclareCursor: variables.declare_cursor,
    blocks.Assign: variables.set_variable,
    blocks.Evaluate: lambda run, step: run.value(step.piece, step.value, "PRINT"),
    blocks.Return: variables.give_back,
    blocks.Prefer: lambda run, step: setattr(run, "prefers", step.winner),
    blocks.EndBatch: variables.end_batch,
    blocks.If: control.branch,
    blocks.Loop: control.loop,
    blocks.Block: control.block,
    blocks.Jump: control.jump,
    blocks.Label: control.label,
    blocks.Routine: definitions.define,
    blocks.Package: definitions.package,
    blocks.Trigger: definitions.bind,
}
