"""The state of one statement while it is traced: its surroundings, and what it is found to write and to name."""

from collections.abc import Callable
from dataclasses import dataclass, field

from sqlglot import exp

from provgraph.model.lineage import Problem, Process
from provgraph.model.names import Column, Name
from provgraph.readers.flow.nodes import Field, Node, Origin
from provgraph.readers.sql.dialects import Rules
from provgraph.readers.sql.parse.statement import Statement, fragment_of
from provgraph.readers.sql.query.origins import origin_of
from provgraph.readers.sql.table_state import Table
from provgraph.readers.sql.tables import Tables

_LISTED = 6  # assumed columns in one message


@dataclass(slots=True)
class Write:
    """The values that a statement writes to a permanent dataset."""

    table: Table
    fields: list[Field] = field(default_factory=list)
    rows: Node = field(default_factory=Node)
    unplaced: list[Node] = field(default_factory=list)  # values whose target column is not known
    inferred: list[Field] = field(default_factory=list)  # columns that the table's definition does not list
    by_name: Callable[[Column], list[Node]] | None = None  # what unplaced values give a temporary table's column


@dataclass(slots=True)
class Context:
    """One statement's view of its script, and the results of tracing it."""

    rules: Rules
    tables: Tables
    statement: Statement
    dropped_later: bool = False  # the script later drops or renames the table that this statement creates
    routine: tuple[Column, ...] = ()  # the name of the routine that contains it
    guards: list[Node] = field(default_factory=list)  # the conditions under which it runs at all
    writes: list[Write] = field(default_factory=list)
    named: dict[Name, exp.Expr] = field(default_factory=dict)
    inferred: dict[Name, exp.Expr] = field(default_factory=dict)  # named, but placed by other statements' evidence
    unnamed: set[str] = field(default_factory=set)  # keys of select items whose names the database generates
    assumptions: dict[str, dict[str, exp.Expr]] = field(default_factory=dict)  # by reason, then by name
    unresolved: dict[Problem, None] = field(default_factory=dict)
    operation: str = ""
    in_block: bool = False  # a condition or a handler may keep it from failing
    marks: list[Process] = field(default_factory=list)  # the events of a migration; see statements/marks.py
    relayed: set[Name] = field(default_factory=set)  # the datasets that only a routine which it calls writes

    def origin(self, role: str, syntax: exp.Expr, scope: str = "", text: str | None = None) -> Origin:
        """Return the origin of a node that is made from a part of this statement."""
        return origin_of(role, syntax, self.statement, scope, text=text)

    def note_named(self, node: Node, syntax: exp.Expr, proves: bool = True) -> None:
        """Record that the statement names this column, and so would break without it."""
        while node.source is None and node.origin and not node.origin.computes and len(node.data) == 1:
            node = node.data[0]
        if node.source is not None and node.source.column is not None:
            (self.named if proves else self.inferred).setdefault(node.source, syntax)

    def report(self, syntax: exp.Expr, message: str) -> None:
        """Report a name that cannot be resolved. The rest of the statement is still traced."""
        line = self.statement.line_of(syntax)
        self.unresolved[Problem(line, message, fragment_of(self.statement.piece, line), "missing-metadata")] = None

    def report_assumptions(self) -> None:
        """Report the statement's assumptions, with one problem for each reason."""
        for reason, uses in self.assumptions.items():
            more = f" and {len(uses) - _LISTED} more" if len(uses) > _LISTED else ""
            listed = ", ".join(list(uses)[:_LISTED]) + more
            self.report(next(iter(uses.values())), f"assumed, because {reason}: {listed}. Load the DDL.")

    def text(self, syntax: exp.Expr) -> str:
        """Return the SQL of a part of the statement, without comments."""
        return syntax.sql(self.rules.parser, comments=False)
