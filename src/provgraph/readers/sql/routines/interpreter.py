"""Runs a script's steps in order, and traces each statement with the variables and conditions that hold there."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from sqlglot import exp

from provgraph.model.errors import InputError
from provgraph.model.names import Column
from provgraph.readers.flow.nodes import Field, Node, Relation
from provgraph.readers.sql import lexer
from provgraph.readers.sql.lexer import Piece
from provgraph.readers.sql.parse.statement import parse
from provgraph.readers.sql.query import expressions, select
from provgraph.readers.sql.query.context import Context
from provgraph.readers.sql.query.scopes import CHANGES, Scope, ScopeContext
from provgraph.readers.sql.routines import (
    blocks,
    dropped_tables,
    dynamic_names,
    outputs,
    shadowed_builtins,
    temp_tables,
    values,
)
from provgraph.readers.sql.routines.activation import Activation, Script
from provgraph.readers.sql.routines.blocks import ScriptStep
from provgraph.readers.sql.routines.names import Names
from provgraph.readers.sql.routines.state import FOUND, Machine, Variable, table_value
from provgraph.readers.sql.routines.syntax import embedded
from provgraph.readers.sql.routines.syntax.tokens import Tokens
from provgraph.readers.sql.routines.values import Value
from provgraph.readers.sql.statements import dml

MAX_STATEMENT_LENGTH = 2_000_000
_MESSAGE = re.compile(rf"select\s*({lexer.STRING}|{lexer.DOUBLE_QUOTED})", re.IGNORECASE)

T = TypeVar("T")
Actions = Mapping[type[ScriptStep], Callable[["Interpreter", Any], object]]  # the code for each kind of instruction


class Interpreter(Activation):
    """Runs one routine, or the script itself."""

    def __init__(
        self, script: Script, actions: Actions, routine: tuple[Column, ...] = (), machine: Machine | None = None
    ) -> None:
        super().__init__(script, routine, machine)
        self.names = Names(self)
        self._actions = actions

    def script_steps(self, steps: list[ScriptStep]) -> None:
        """Run a whole script or body, after looking ahead for the tables that it drops."""
        self.script.parsed_ahead |= dropped_tables.parsed_ahead(steps, self.tables)
        self.steps(steps)
        self.close_cursors()

    def steps(self, steps: Sequence[ScriptStep]) -> None:
        """Run steps in order. One that fails is reported, and the others still run."""
        forms = self.script.constant_forms  # valid only while no other kind of statement comes between
        forms.clear()
        for step in steps:
            frames, conditions, names = len(self.machine.frames), len(self.machine.conditions), self.machine.names
            self.current = step.piece
            self.previous_rows, self.rows = self.rows, None
            try:
                self._actions[type(step)](self, step)
            except Exception as error:  # a fault in one statement must not lose the others
                self.script.ledger.fail(step.piece, error)
                del self.machine.frames[frames:], self.machine.conditions[conditions:]
                self.machine.names = names
            if not isinstance(step, blocks.Sql | blocks.EndBatch):
                forms.clear()

    def trace(self, owner: Piece, piece: Piece, operation: str, action: Callable[[Scope], T]) -> T | None:
        """Parse `piece`, apply `action` to it, and record what it does. Return None if it fails, which is reported.

        `piece` is the statement `owner`, or a part of it that has been rewritten as a statement.
        """
        ledger = self.script.ledger
        try:
            if len(piece.text) > MAX_STATEMENT_LENGTH:
                raise InputError(
                    f"the statement is longer than {MAX_STATEMENT_LENGTH:,} characters, which is the limit.", 0
                )
            plain = embedded.parsable(piece, self.rules) if self.procedural else piece
            plain = dynamic_names.with_known_names(self, plain)
            if message := _MESSAGE.fullmatch(plain.text.rstrip()):  # sqlglot would parse it as an alias of SELECT
                plain = plain._replace(text=f"SELECT ({message[1]})")
            statement, dropped_later = self.script.parsed_ahead.get(plain) or (parse(plain, self.rules), False)
            shadowed_builtins.restore(self, statement)
            context = ScopeContext(
                self.rules,
                self.tables,
                statement,
                dropped_later,
                self.routine,
                self.machine.guards,
                operation=operation,
                in_block=self.procedural or self.depth > 0,
                trace_query=select.query,
                trace_change=dml.change,
                outside=self.names,
                variables_first=self.prefers == "variable",
            )
            result = action(Scope(context))
            temp_tables.check(self, context)
        except Exception as error:  # a fault in one statement must not lose the others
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
        """Make the statement's writes depend on the conditions under which the routine is called."""
        called = [self.called] if self.called else []
        for write in context.writes:
            if write.table.type != "routine" and write.table.name not in context.relayed:
                if context.operation == "UPDATE":
                    write.fields = [Field(column, Node([node], called)) for column, node in write.fields]
                else:
                    write.rows = Node(control=[write.rows, *called])

    def value(self, owner: Piece, piece: Piece, operation: str, name: str = "") -> Value | None:
        """Return the value of an expression, or None if it cannot be traced, which is reported."""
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
        """Return a node for each term of the condition of an IF or a loop."""

        def terms(scope: Scope) -> list[Node]:
            return expressions.conditions(scope.context.statement.tree.args["where"], role, scope)

        operation = "IF" if role == "if" else "WHILE"
        return self.trace(owner, piece._replace(text=f"SELECT 1 WHERE {piece.text}"), operation, terms) or []

    def value_of(self, variable: Variable) -> Value:
        if variable.cursor is not None and variable not in self.cursors:
            names, self.machine.names = self.machine.names, self.machine.names.new_child({variable.name: variable})
            self.cursors[variable] = (0, Node())  # so that a query which names its own cursor ends
            early, self.early = self.early, True
            try:
                return self.cursor_rows(variable, variable.cursor.piece, ())
            finally:
                self.machine.names, self.early = names, early
                del self.cursors[variable]
        self.used.add(value := self.machine.read(variable))
        return value

    def cursor_rows(self, variable: Variable, owner: Piece, arguments: Sequence[blocks.Argument]) -> Value:
        """Return the rows of a declared cursor. Its query sees the variables as they are now."""
        assert variable.cursor is not None
        self.unopened.pop(variable, None)
        given = [(argument.name, self.value(owner, argument.value, "OPEN")) for argument in arguments]
        names, self.machine.names = self.machine.names, self.machine.names.new_child()
        for position, parameter in enumerate(variable.cursor.parameters):
            name = parameter.name.name.lower() if parameter.name else ""
            passed = [value for index, (key, value) in enumerate(given) if (key == name if key else index == position)]
            default = self.value(owner, parameter.default, "OPEN") if parameter.default and not passed else None
            self.machine.declare(Variable(name), next(iter(passed), default))
        value = self.query_rows(variable.cursor.query)
        self.machine.names = names
        return value

    def query_rows(self, query: blocks.Sql) -> Value:
        """Return the rows of a query. If it cannot be traced, that is reported, and they hold nothing."""
        into_variables = bool(query.into) and not query.bulk
        result = self.trace(
            query.piece, query.piece, "SELECT", lambda scope: self.statement_rows(scope, into_variables)
        )
        return Value(values.blank(None), Node()) if result is None else table_value(result)

    def statement_rows(self, scope: Scope, into_variables: bool = False) -> Relation:
        """Return the rows of the query or the change in `scope`.

        With `into_variables`, their order decides which row is taken, or how the rows add up.
        """
        tree = scope.context.statement.tree
        if isinstance(tree, CHANGES):
            scope.context.operation = tree.key.upper()
            relation = dml.change(tree, scope) or Relation([])
        else:
            relation = select.query(tree, scope)
            if into_variables and relation.order:
                relation.rows = Node(control=[relation.rows, *relation.order])
        self.machine.write(self.machine.variable(FOUND), Value(Node(control=[relation.rows])))
        return relation

    def close_cursors(self) -> None:
        """Trace the queries of the cursors that were never opened, because they still name their columns."""
        for variable in [cursor for cursor in self.unopened if self.machine.names.maps[0].get(cursor.name) is cursor]:
            self.value_of(variable)

    def give(self, owner: Piece, value: Value, one_row: bool = False) -> None:
        """Add a value to what the routine returns."""
        if (output := self.output) is not None:
            piece = owner._replace(text="SELECT 1")
            self.trace(owner, piece, "RETURN", lambda scope: outputs.give(self, output, value, scope.context, one_row))

    @contextmanager
    def routine_named(self, name: tuple[Column, ...], shares: bool) -> Iterator["Interpreter"]:
        """Yield an interpreter for a routine's body. The temporary tables that it creates end with it."""
        lookahead = self.script.library.lookahead
        before, path, deferred = self.machine.snapshot(), self.tables.search_path, lookahead.deferred
        run = Interpreter(
            self.script, self._actions, name, Machine(self.tables, self.machine.names if shares else None)
        )
        run.machine.frames[0].label, run.depth = name[-1].name.lower(), self.depth
        run.unopened = self.unopened if shares else {}
        lookahead.deferred = True
        try:
            with self.tables.within("routine", name):
                yield run
        finally:
            self.machine.restore(before)
            self.tables.search_path, lookahead.deferred = path, deferred


def _moves_data(context: Context, whole: bool) -> bool:
    tree = context.statement.tree
    if whole and isinstance(tree, exp.Insert | exp.Update | exp.Delete | exp.Merge):
        return True
    if isinstance(tree, exp.Query):
        return tree.find(exp.Table) is not None
    return bool(context.writes) or (isinstance(tree, exp.Create) and tree.expression is not None)
