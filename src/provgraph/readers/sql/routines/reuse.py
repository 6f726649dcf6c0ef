"""Applies the stored result of a statement in place of parsing it, if all that it consulted is still the same.

Only plain statements at the top of a script are reused, and only if they use no variable and no temporary table.
Every attribute of the script's state has a role below. One that has none turns reuse off, so new state cannot give a
stale answer.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from hashlib import sha256
from typing import Any

from provgraph.model.lineage import Call, Definition, Problem, Process
from provgraph.model.moved import moved
from provgraph.readers.sql.routines import watching
from provgraph.readers.sql.routines.activation import Activation
from provgraph.readers.sql.routines.blocks import Sql
from provgraph.readers.sql.routines.watching import CATALOG, TABLES, Watch
from provgraph.readers.sql.table_state import Table
from provgraph.readers.statement_results import StatementResult, StatementResults

# Their values are part of a result's key, and the statement must leave them as they are.
_IN_KEY = """
    run.prefers tables.job tables.namespace tables.masking tables.search_path evidence._namespace evidence._disabled
"""
# They must be as at the start of the script, before the statement and after it.
_AS_AT_START = """
    run.routine run.label run.output run.called run.captured run.on_no_row run.exports run.rows run.previous_rows
    run.depth run.early machine.declares machine.conditions machine.frames tables.home tables.defining
    evidence._uses_inference lookahead.deferred ledger._waiting
"""
_WATCHED = {
    watching.Watched: """
        script.unloaded script.notes evidence._facts evidence._proved lookahead.ahead lookahead.answers
        library._defined library._labels library._first_overloads
    """,
    watching.WatchedOutput: "ledger.processes ledger.problems ledger.calls",
    watching.WatchedAbsence: """
        run.relations run.cursors run.unopened run.used script.packages machine.names machine.session machine.labels
        machine.on_the_way tables.temporary tables.keys tables._results ledger.from_parameters ledger._marks
    """,
}
_OTHERS = (
    # They lead to the parts above, or hold no state.
    "run.script run.tables run.rules run.machine run.names run._actions script.tables script.library script.ledger"
    " script.reuse machine.tables tables.rules tables.catalog tables.evidence evidence._catalog library.tables"
    " library.lookahead",
    # `Reuse` handles these itself.
    f"{CATALOG} {TABLES} run.current ledger.reports ledger._lines evidence._inferred script.parsed_ahead"
    " tables.is_embedded tables.is_migration tables.migrates",
    # Only `Tables.define` changes these, and it is called again.
    "tables.definitions tables._created tables._defined tables._bases",
    # These follow from a table's state, or concern only variables, statements parsed ahead, or other kinds of step.
    "tables._relations machine.state tables.short_lived tables.filled script.constant_forms script.routines",
)
_KNOWN = {*" ".join((_IN_KEY, _AS_AT_START, *_WATCHED.values(), *_OTHERS)).split()}
_REUSABLE = ("success", "missing-metadata", "partial")  # an error may come from the machine, such as a full stack


class Reuse:
    """Reuses and keeps the results of one pass over a script. `edition` stands for the reader and its dialect."""

    def __init__(self, run: Activation, results: StatementResults, edition: str) -> None:
        self._run, self._results, self._edition = run, results, edition
        script, tables = run.script, run.tables
        self._owners: dict[str, object] = {
            **{"run": run, "machine": run.machine, "script": script, "ledger": script.ledger, "tables": tables},
            **{"evidence": tables.evidence, "library": script.library, "lookahead": script.library.lookahead},
        }
        self.is_possible = not (tables.is_embedded or tables.is_migration) and not self.unknown_state()
        if self.is_possible:
            self._places = {part: (self._owners[part.split(".")[0]], part.split(".")[1]) for part in _KNOWN}
            self._in_key = [self._places[part] for part in _IN_KEY.split()]
            self._fixed = [self._places[part] for part in _AS_AT_START.split()]
            self._at_start = [copy(getattr(*place)) for place in self._fixed]
            self._watched = [(part, kind) for kind, parts in _WATCHED.items() for part in parts.split()]
            self._states = watching.TableStates(tables)
            self._size = self._attribute_count()

    def unknown_state(self) -> set[str]:
        """Return the attributes that have no role, and those with a role that are gone."""
        present = {f"{name}.{part}" for name, owner in self._owners.items() for part in _attributes(owner)}
        return (present ^ _KNOWN) | (set() if watching.knows_tables() else {"Table"})

    def _attribute_count(self) -> int:
        return sum(len(_attributes(owner)) for owner in self._owners.values())

    def trace(self, run: Activation, step: Sql, trace: Callable[[], bool | None]) -> bool | None:
        """Apply a stored result of the statement, or else call `trace` and keep its result."""
        piece, script = step.piece, run.script
        is_plain = run is self._run and piece not in script.parsed_ahead
        if not is_plain or (piece.line, piece.start) in script.ledger.reports or not (before := self._surroundings()):
            return trace()
        key = sha256(f"{before} {step.discards} {piece.text}".encode(errors="surrogatepass")).hexdigest()[:32]
        for result in self._results.candidates(key):
            if self._holds(result):
                self._results.add(key, self._apply(result, step))
                return True
        watch = Watch()
        with self._watching(watch) as (tables, reports):
            traced = trace()
        report = reports.get((piece.line, piece.start))
        is_whole = traced and not watch.spoiled and len(reports) == 1 and self._surroundings() == before
        if is_whole and report and report.status in _REUSABLE and report.line == piece.line:
            consulted = tuple((part, asked, value) for (part, asked), value in watch.consulted.items())
            changes = (tuple(tables), tuple(watch.definitions), tuple(watch.added))
            self._results.add(key, StatementResult(report, consulted, *changes))
        return traced

    def _surroundings(self) -> str | None:
        """Return the part of a key that is not the statement's text, or None if nothing here can be reused."""
        if self._run.procedural or [getattr(*place) for place in self._fixed] != self._at_start:
            return None
        if self._attribute_count() != self._size:
            return None
        has_dynamic_sql = bool(self._run.script.ledger._lines)
        return repr((self._edition, has_dynamic_sql, [getattr(*place) for place in self._in_key]))

    def _holds(self, result: StatementResult) -> bool:
        """Ask the statement's questions again, and return whether all the answers are the same.

        The catalog remembers what it is asked. Up to the first different answer, tracing would ask the same.
        """
        for part, key, before in result.consulted:
            if part == TABLES:
                now: object = self._states.of(key)
            else:
                held = getattr(*self._places[part])
                now = held.shape(key) if part == CATALOG else watching.answer(held, key)
            if now != before:
                return False
        return True

    def _apply(self, result: StatementResult, step: Sql) -> StatementResult:
        """Make the statement's changes, and return its result at the line where it is now."""
        tables, piece = self._run.tables, step.piece
        if lines := piece.line - result.report.line:
            added = tuple((part, _moved(key, lines), value) for part, key, value in result.added)
            result = result._replace(report=result.report._replace(line=piece.line), added=added)
        for name, state, _ in result.tables:
            if name not in tables.permanent:
                tables.permanent[name] = Table(name, state.parts)
        for name, shape, definition in result.definitions:
            tables.permanent[name].shape = shape
            tables.define(tables.permanent[name], definition)
        for name, state, spellings in result.tables:
            self._states.set(table := tables.permanent[name], state)
            table.written |= dict.fromkeys(spellings)
        for part, key, value in result.added:
            held = getattr(*self._places[part])
            held.add(key) if isinstance(held, set) else held.update({key: value})
        self._run.script.ledger.reports[piece.line, piece.start] = result.report
        return result

    @contextmanager
    def _watching(self, watch: Watch) -> Iterator[tuple[list[Any], dict[Any, Any]]]:
        """Put stand-ins in place of the script's state. Yield the tables left and the reports, filled at the end."""
        tables, define, left = self._run.tables, self._run.tables.define, list[Any]()

        def noted_define(table: Table, change: Definition) -> None:
            watch.definitions.append((table.name, table.shape, change))
            define(table, change)

        permanent, reports = watching.WatchedTables(self._states, watch), dict[Any, Any]()
        stand_ins: dict[str, object] = {
            **{part: kind(part, getattr(*self._places[part]), watch) for part, kind in self._watched},
            CATALOG: watching.WatchedCatalog(getattr(*self._places[CATALOG]), watch),
            TABLES: permanent,
            "ledger.reports": reports,
            "evidence._inferred": {},  # it would answer in the catalog's place
        }
        originals = [
            (self._places[part], stand_in, getattr(*self._places[part])) for part, stand_in in stand_ins.items()
        ]
        for place, stand_in, _ in originals:
            setattr(*place, stand_in)
        vars(tables)["define"] = noted_define
        try:
            yield left, reports
        finally:
            del vars(tables)["define"]
            for place, stand_in, original in originals:
                if getattr(*place) is stand_in:
                    setattr(*place, original)
                else:
                    watch.spoiled = True
            self._run.script.ledger.reports |= reports
            left += permanent.finish()


def _attributes(owner: object) -> Any:
    return getattr(owner, "__dict__", None) or owner.__slots__  # type: ignore[attr-defined]


def _moved(key: object, lines: int) -> object:
    if isinstance(key, Process):
        return moved(key, lines)
    if isinstance(key, Problem):
        return replace(key, line=key.line + lines)
    return key._replace(line=key.line + lines) if isinstance(key, Call) else key
