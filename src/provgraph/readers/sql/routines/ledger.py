"""Collects the processes, problems, calls and statuses of a script's statements."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from provgraph.model.errors import InputError, ProvgraphError
from provgraph.model.lineage import Call, Problem, Process, ProcessEdge, StatementReport
from provgraph.model.names import Name
from provgraph.readers.sql.lexer import Piece
from provgraph.readers.sql.parse.fragments import masked_statement
from provgraph.readers.sql.parse.statement import SqlSyntaxError, fragment_of
from provgraph.readers.sql.query.context import Context
from provgraph.readers.sql.statements.marks import MARK
from provgraph.readers.sql.statements.processes import has_edges, process_of
from provgraph.readers.sql.statements.updatable_views import changed_views, through_view

_SEVERITY = ("success", "missing-metadata", "partial", "other-error", "syntax-error")
_FIRST_VIRTUAL_LINE = 1 << 40  # the lines of dynamic SQL are numbered from here on, and map to lines of the file


class Ledger:
    """The results of tracing one script."""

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
        """Allocate a virtual line number for each of these lines of the file, and return the first."""
        self._lines += [self.line(line) for line in lines]
        return _FIRST_VIRTUAL_LINE + len(self._lines) - len(lines)

    def line(self, line: int) -> int:
        """Return the line of the file that a line number means, which may be virtual."""
        return (
            self._lines[min(line - _FIRST_VIRTUAL_LINE, len(self._lines) - 1)] if line >= _FIRST_VIRTUAL_LINE else line
        )

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """Delay the collapse of statements while the values that they read may still gain inputs, as in a loop."""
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
        """Run an action now, or at the end of `waiting`."""
        if self._waiting is None:
            action()
        else:
            self._waiting.append(action)

    def note(self, piece: Piece, operation: str, status: str = "success", moves_data: bool = True) -> None:
        """Record a statement's status. A statement keeps the worst status of its parts."""
        key = (piece.line, piece.start)
        report = StatementReport(self.line(piece.line), operation, status, moves_data)
        if known := self.reports.get(key):
            worst = max(known.status, status, key=_SEVERITY.index)
            report = known._replace(status=worst, moves_data=known.moves_data or moves_data)
        self.reports[key] = report

    def report(self, piece: Piece, operation: str, problem: Problem, status: str | None = None) -> None:
        """Record a problem, with the secrets in its fragment masked."""
        self.problems[replace(problem, line=self.line(problem.line), fragment=masked_statement(problem.fragment))] = (
            None
        )
        self.note(piece, operation, status or problem.status)

    def missing(self, piece: Piece, message: str) -> None:
        """Report that a statement needs a definition which is not loaded."""
        problem = Problem(piece.line, message, fragment_of(piece, piece.line), "missing-metadata")
        self.report(piece, operation_of(piece), problem)

    def partial(self, piece: Piece, message: str) -> None:
        """Report that a part of a statement is not traced."""
        self.report(piece, operation_of(piece), Problem(piece.line, message, fragment_of(piece, piece.line)), "partial")

    def fail(self, piece: Piece, error: Exception, part: Piece | None = None) -> None:
        """Report that a statement cannot be traced. `part` is the piece of it that failed."""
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
        """Record the results of a traced statement."""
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
            except Exception as error:  # a fault in one statement must not lose the others
                self.fail(piece, error)
            else:
                self._keep(process._replace(routine=routine), context.relayed)

        if context.writes or context.named or context.inferred:
            self.when_settled(settle)

    def mark(self, mark: Process) -> None:
        """Keep a migration's mark in its position among the processes.

        It is numbered, so that equal marks stay distinct.
        """
        self._marks[mark] += 1
        numbered = mark._replace(routine=f"{mark.operation}{self._marks[mark]}")
        self.when_settled(lambda: self._keep(numbered, set()))

    def _keep(self, process: Process, relayed: set[Name]) -> None:
        """Keep a process. Its edges from the routine's parameters are set aside for the signature."""
        edges = process.edges
        if self.from_parameters:
            edges = tuple(edge for edge in edges if edge.source.kind != "parameter")
            for edge in process.edges:
                if edge.source.kind == "parameter":
                    self.from_parameters[edge.source.path[0]][edge._replace(steps=())] = None
        # A call does not count as a writer of what its routine writes, unless something is passed in.
        unwritten = relayed - {edge.target.whole() for edge in edges}
        if self.from_parameters or self._lines or unwritten:
            steps = tuple(
                step._replace(
                    line=self.line(step.line),
                    reads=tuple(name for name in step.reads if name.kind != "parameter"),
                    writes=tuple(name for name in step.writes if name.whole() not in unwritten),
                )
                for step in process.steps
            )
            process = process._replace(
                line=self.line(process.line),
                targets=tuple(name for name in process.targets if name not in unwritten),
                steps=steps if edges or set(process.targets) - unwritten else (),
                edges=edges,
                references=tuple(
                    reference._replace(line=self.line(reference.line))
                    for reference in process.references
                    if reference.column.kind != "parameter"
                ),
            )
        self.processes[process] = None

    def worth_keeping(self) -> tuple[Process, ...]:
        """Return the processes without those that add nothing, such as the thousandth INSERT of constants.

        A column that flows on through a temporary table has an edge, so its reference is dropped too.
        """
        linked = {edge.source for process in self.processes for edge in process.edges}
        seen: set[tuple[tuple[Name, ...], tuple[Name, ...], str]] = set()
        kept = []
        for process in self.processes:
            if not process.targets:
                process = process._replace(references=tuple(r for r in process.references if r.column not in linked))
            if process.operation.startswith(MARK):
                seen.clear()  # the same names may now mean other tables
            signature = (process.targets, tuple(reference.column for reference in process.references), process.routine)
            if has_edges(process) or (any(signature[:2]) and signature not in seen):
                seen.add(signature)
                kept.append(process)
        return tuple(dict.fromkeys(kept))


def operation_of(piece: Piece) -> str:
    """Return a statement's operation from its first words, for one that may not parse."""
    words = piece.text[:40].upper().replace("(", " ").split()
    if not words or not words[0].isalpha():
        return "STATEMENT"
    return " ".join(words[:2]) if words[0] in ("CREATE", "ALTER", "DROP") and words[-1:] != words[:1] else words[0]
