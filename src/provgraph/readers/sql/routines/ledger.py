"""Collects what a script's statements do, and how each of them fares."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from provgraph.model.errors import InputError, ProvgraphError
from provgraph.model.lineage import Call, Problem, Process, ProcessEdge, StatementReport
from provgraph.model.names import Name
from provgraph.readers.sql.context import Context
from provgraph.readers.sql.lexer import Piece
from provgraph.readers.sql.parse.fragments import masked
from provgraph.readers.sql.parse.statement import SqlSyntaxError, fragment_of
from provgraph.readers.sql.processes import has_edges, process_of
from provgraph.readers.sql.statements.marks import MARK
from provgraph.readers.sql.statements.updatable_views import changed_views, through_view

_SEVERITY = ("success", "missing-metadata", "partial", "other-error", "syntax-error")
_MADE_UP = 1 << 40  # the lines of dynamic SQL are numbered from here on, and stand for lines of the file


class Ledger:
    def __init__(self) -> None:
        self.processes: dict[Process, None] = {}
        self.problems: dict[Problem, None] = {}
        self.calls: dict[Call, None] = {}
        self.reports: dict[tuple[int, int], StatementReport] = {}
        self.from_parameters: defaultdict[str, dict[ProcessEdge, None]] = defaultdict(dict)  # by routine
        self._waiting: list[Callable[[], None]] | None = None
        self._marks: Counter[Process] = Counter()
        self._lines: list[int] = []

    def lines_for(self, lines: list[int]) -> int:
        """The first of as many new line numbers, which stand for these."""
        self._lines += [self.line(line) for line in lines]
        return _MADE_UP + len(self._lines) - len(lines)

    def line(self, line: int) -> int:
        return self._lines[min(line - _MADE_UP, len(self._lines) - 1)] if line >= _MADE_UP else line

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """Holds statements back while values that they read may still be added to."""
        before = self._waiting
        if before is None:
            self._waiting = []
        try:
            yield
        finally:
            held, self._waiting = self._waiting, before
            for settle in held if held is not before and held else ():
                settle()

    def when_settled(self, action: Callable[[], None]) -> None:
        if self._waiting is None:
            action()
        else:
            self._waiting.append(action)

    def note(self, piece: Piece, operation: str, status: str = "success", moves_data: bool = True) -> None:
        """A statement keeps the worst status of its parts."""
        key = (piece.line, piece.start)
        report = StatementReport(self.line(piece.line), operation, status, moves_data)
        if known := self.reports.get(key):
            worst = max(known.status, status, key=_SEVERITY.index)
            report = known._replace(status=worst, moves_data=known.moves_data or moves_data)
        self.reports[key] = report

    def report(self, piece: Piece, operation: str, problem: Problem, status: str | None = None) -> None:
        self.problems[replace(problem, line=self.line(problem.line), fragment=masked(problem.fragment))] = None
        self.note(piece, operation, status or problem.status)

    def missing(self, piece: Piece, message: str) -> None:
        problem = Problem(piece.line, message, fragment_of(piece, piece.line), "missing-metadata")
        self.report(piece, operation_of(piece), problem)

    def partial(self, piece: Piece, message: str) -> None:
        self.report(piece, operation_of(piece), Problem(piece.line, message, fragment_of(piece, piece.line)), "partial")

    def fail(self, piece: Piece, error: Exception, part: Piece | None = None) -> None:
        if isinstance(error, RecursionError):
            error = InputError("the statement is nested too deeply to trace.", 0)
        elif not isinstance(error, InputError):
            cause = str(error) if isinstance(error, ProvgraphError) else f"{type(error).__name__}: {error}"
            error = InputError(f"this form of statement cannot be traced ({cause}).", 0)
        line = error.line or (part or piece).line
        fragment = piece.text.split("\n")[0][:200] if part and line == piece.line else error.fragment
        status = "syntax-error" if isinstance(error, SqlSyntaxError) else "other-error"
        problem = Problem(line, str(error), fragment or fragment_of(part or piece, line), status)
        self.report(piece, operation_of(piece), problem)

    def record(self, piece: Piece, context: Context, operation: str, routine: str, moves_data: bool) -> None:
        self.note(piece, operation, moves_data=moves_data)
        for mark in context.marks:
            self.mark(mark)
        context.tables.state_columns(context.named)
        context.report_assumptions()
        for problem in context.unresolved:
            if problem.line == piece.line:  # what was parsed may be a part of the statement, respelled
                problem = replace(problem, fragment=fragment_of(piece, piece.line))
            self.report(piece, operation, problem)

        views = changed_views(context, operation)
        # Views, signatures and calls are worked out on edges, so those statements are always collapsed here.
        keep_open = context.tables.is_embedded and not (views or routine or context.routine or context.relayed)

        def settle() -> None:
            try:
                process = process_of(context, operation, keep_open)
                for view in views:
                    process = through_view(process, view, context.tables)
            except Exception as error:  # whatever goes wrong in one statement must not cost the others
                self.fail(piece, error)
            else:
                self._keep(process._replace(routine=routine), context.relayed)

        if context.writes or context.named or context.inferred:
            self.when_settled(settle)

    def mark(self, mark: Process) -> None:
        """Keep a migration's mark in its place among the processes. Its number keeps it apart from an equal one."""
        self._marks[mark] += 1
        numbered = mark._replace(routine=f"{mark.operation}{self._marks[mark]}")
        self.when_settled(lambda: self._keep(numbered, set()))

    def _keep(self, process: Process, relayed: set[Name]) -> None:
        links = process.links
        if self.from_parameters:
            links = tuple(link for link in links if link.source.kind != "parameter")
            for link in process.links:
                if link.source.kind == "parameter":
                    self.from_parameters[link.source.path[0]][link._replace(steps=())] = None
        # A call is no writer of what its routine writes, unless something is passed in.
        idle = relayed - {link.target.whole() for link in links}
        if self.from_parameters or self._lines or idle:
            steps = tuple(
                step._replace(
                    line=self.line(step.line),
                    reads=tuple(name for name in step.reads if name.kind != "parameter"),
                    writes=tuple(name for name in step.writes if name.whole() not in idle),
                )
                for step in process.steps
            )
            process = process._replace(
                line=self.line(process.line),
                targets=tuple(name for name in process.targets if name not in idle),
                steps=steps if links or set(process.targets) - idle else (),
                links=links,
                references=tuple(
                    one._replace(line=self.line(one.line))
                    for one in process.references
                    if one.column.kind != "parameter"
                ),
            )
        self.processes[process] = None

    def worth_keeping(self) -> tuple[Process, ...]:
        """Drops what says nothing new: a column that goes on through a temporary table, or the thousandth VALUES."""
        linked = {link.source for process in self.processes for link in process.links}
        seen: set[tuple[tuple[Name, ...], tuple[Name, ...], str]] = set()
        kept = []
        for process in self.processes:
            if not process.targets:
                process = process._replace(references=tuple(r for r in process.references if r.column not in linked))
            if process.operation.startswith(MARK):
                seen.clear()  # the same names may now mean other tables
            signature = (process.targets, tuple(one.column for one in process.references), process.routine)
            if has_edges(process) or (any(signature[:2]) and signature not in seen):
                seen.add(signature)
                kept.append(process)
        return tuple(dict.fromkeys(kept))


def operation_of(piece: Piece) -> str:
    words = piece.text[:40].upper().replace("(", " ").split()
    if not words or not words[0].isalpha():
        return "STATEMENT"
    return " ".join(words[:2]) if words[0] in ("CREATE", "ALTER", "DROP") and words[-1:] != words[:1] else words[0]
