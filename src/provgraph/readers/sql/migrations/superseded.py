"""Removes from a migration's reading what it says about statements that later ones have superseded."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import replace

from provgraph.model.evidence import STATED, Star
from provgraph.model.facts import facts_of
from provgraph.model.lineage import Definition, Reading
from provgraph.model.names import Name
from provgraph.model.routines import SIGNATURE, Signature
from provgraph.readers.sql.reader import status_of


class Superseded:
    """Collects a migration's statements in order, each with whether it is void."""

    def __init__(self) -> None:
        self._lines: dict[int, bool] = {}
        self._tables: dict[Name, bool] = {}
        self._signatures: dict[tuple[str, ...], dict[str, bool]] = {}
        self._labels: dict[str, bool] = {}
        self._messages: set[tuple[int, str]] = set()

    def add_statement(self, line: int, void: bool) -> None:
        self._lines[line] = void and self._lines.get(line, True)

    def add_span(self, first: int, last: int, void: bool) -> None:
        for line in range(first + 1, last + 1):
            self.add_statement(line, void)

    def add_problems(self, first: int, last: int, messages: Iterable[str]) -> None:
        """Note the problems of a void routine, whose first and last lines other statements may share."""
        self._messages.update((line, message) for message in messages for line in (first, last))

    def add_table(self, name: Name, void: bool) -> None:
        self._tables[name] = void

    def add_routine(self, name: Name, signature: str, label: str, void: bool) -> None:
        if name.routine_suffix == SIGNATURE:
            overloads = self._signatures.setdefault(name.routine, {})
            overloads[signature] = void and overloads.get(signature, True)
        self._labels[label] = void and self._labels.get(label, True)

    def without(self, reading: Reading) -> Reading:
        """Return the reading without the problems, reports, calls and definitions of the void statements."""
        if not any((*self._lines.values(), *self._tables.values(), *self._labels.values())):
            return reading
        starts = sorted({*self._lines, *(report.line for report in reading.statements)})

        def holds(line: int) -> bool:
            at = bisect_right(starts, line)
            return not (at and self._lines.get(starts[at - 1]))

        in_force = [problem for problem in reading.problems if holds(problem.line)]
        problems = tuple(problem for problem in in_force if (problem.line, problem.message) not in self._messages)
        cleared = {problem.line for problem in in_force} - {problem.line for problem in problems}
        statements = tuple(
            report._replace(status="success") if report.line in cleared else report
            for report in reading.statements
            if holds(report.line)
        )
        statuses = {report.status for report in statements} | {problem.status for problem in problems}
        return replace(
            reading,
            status=status_of(statuses, True) if problems != reading.problems else reading.status,
            definitions=tuple(filter(None, map(self._definition, reading.definitions))),
            problems=problems,
            statements=statements,
            calls=tuple(call for call in reading.calls if not self._is_void_caller(call.caller)),
        )

    def _is_void_caller(self, label: str) -> bool:
        return self._labels.get(label, self._labels.get(label.rpartition(".")[0], False))

    def _definition(self, definition: Definition) -> Definition | None:
        """Return what is left of a definition. A table's stays, because the migrations until its drop need it."""
        name = definition.dataset
        if name.fact_kind == STATED:
            facts = tuple(
                fact for fact in definition.facts if not (isinstance(fact, Star) and self._tables.get(fact.table))
            )
            return definition._replace(facts=facts) if facts else None
        if name.kind != "routine":
            return definition
        void = self._signatures.get(name.routine) or self._signatures.get(name.routine[:-1])  # or its package's
        if void and all(void.values()):
            return None
        if name.routine_suffix == SIGNATURE and name.routine in self._signatures and void:
            kept = (signature for signature in facts_of(definition, Signature) if not void.get(signature.overload))
            return definition._replace(facts=tuple(kept))
        return definition
