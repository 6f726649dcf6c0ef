"""Chooses among a routine's overloads by the types of the arguments, as far as these are known."""

from collections.abc import Sequence

from sqlglot import exp

from provgraph.model.routines import Signature
from provgraph.readers.sql.lexer import Piece
from provgraph.readers.sql.query import datatypes
from provgraph.readers.sql.query.datatypes import Type
from provgraph.readers.sql.query.scopes import Scope
from provgraph.readers.sql.routines.activation import Activation

_LONGEST_INT = 9  # digits


def type_of(run: Activation, syntax: exp.Expr, scope: Scope) -> Type | None:
    """Return the type of a cast, a constant, a declared variable or a table's column."""
    syntax = (syntax.expression if isinstance(syntax, exp.Kwarg | exp.PropertyEQ) else syntax).unnest()
    if isinstance(syntax, exp.Cast):
        return datatypes.of_syntax(syntax.to)
    if isinstance(syntax, exp.Boolean):
        return Type("BOOLEAN", "BOOLEAN")
    if isinstance(syntax, exp.Literal):
        if syntax.is_string:
            return Type("", datatypes.TEXT)
        return Type("INT" if syntax.is_int and len(syntax.name) <= _LONGEST_INT else "", datatypes.NUMBER)
    if not isinstance(syntax, exp.Column) or syntax.is_star:
        return None
    variable = None if syntax.table else run.machine.names.get(syntax.name.lower())
    if variable is None:
        return datatypes.of_column(syntax, scope)
    hidden = any(source.relation.gaps for outer in scope.outwards() for source in outer.ranges) or scope.known_value(
        syntax
    )
    return None if hidden else datatypes.of_text(variable.type, run.rules.name)


def type_at(run: Activation, argument: Piece) -> Type | None:
    """Return the type of a procedure's argument, if that is a declared variable."""
    variable = run.machine.names.get(argument.text.lower())
    return datatypes.of_text(variable.type, run.rules.name) if variable else None


def best(candidates: Sequence[tuple[Signature, Sequence[tuple[Type | None, Type | None]]]]) -> list[Signature]:
    """Return the overloads that fit the types best. Each candidate has its pairs of argument and parameter types."""
    exact = [signature for signature, pairs in candidates if all(given and given == wanted for given, wanted in pairs)]
    possible = [signature for signature, pairs in candidates if not any(_clash(*pair) for pair in pairs)]
    return exact or possible or [signature for signature, _ in candidates]


def _clash(given: Type | None, wanted: Type | None) -> bool:
    return bool(given and wanted and given.group != wanted.group)


def differ(signatures: Sequence[Signature]) -> bool:
    """Return whether it matters to a caller which of them is meant."""
    first, *others = (
        (
            [output if output.sourced else output._replace(key=(), parts=()) for output in signature.outputs],
            signature.effects,
        )
        for signature in signatures
    )
    return any(other != first for other in others)


def datasets(signatures: Sequence[Signature]) -> set[tuple[str, ...]]:
    """Return the keys of the datasets that hold the routines' results."""
    return {output.key for signature in signatures for output in signature.outputs if output.role and output.sourced}
