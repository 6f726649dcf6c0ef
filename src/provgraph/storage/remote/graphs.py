"""One space's graphs in a shared engine, which need offer no transactions."""

import json
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import BinaryIO

import pyoxigraph as ox

from provgraph.model.errors import QueryError, StoreError
from provgraph.storage.config import Engine
from provgraph.storage.distinct_union import over_merged_graphs
from provgraph.storage.oxigraph import Dataset, Graphs, Oxigraph, Solutions, in_graphs
from provgraph.storage.remote.endpoint import Endpoint, Refused, TooSlow
from provgraph.storage.remote.late_updates import Turns
from provgraph.storage.remote.long_texts import joined, pieces, shortened
from provgraph.storage.remote.naming import Naming, rare_kind
from provgraph.storage.remote.results import Results
from provgraph.storage.remote.rewriting import Rewritten, Unusual, own_query, user_query
from provgraph.storage.replay import WATERMARK

COPY_LIMIT = 2_000_000  # quads that are fetched for a query that the engine cannot run
_LINES, _BYTES = 1000, 500_000  # of one update
_GRAPHS = 1000  # in the FROM clauses of one query
_HAS_GRAPH, _REDO = "urn:provgraph:engine#graph", "urn:provgraph:engine#redo"
_KNOWS = "urn:provgraph:engine#knows"


class RemoteGraphs:
    """A graph of its own lists the space's graphs, and holds each change until that has been made in full."""

    def __init__(self, engine: Engine, key: str) -> None:
        self._engine, self._key = engine, key
        self._endpoint = Endpoint(engine)
        self._naming = Naming(key)
        self._results = Results(self._endpoint, self._naming)
        self._own = f"<{self._naming.own_graph}>"
        self._turns = Turns(self._endpoint, self.select, f"{self._naming.own_graph}/turns")
        self._listed: set[str] = set()
        self._introduced = {""}

    def close(self) -> None:
        """No connection is kept."""

    def detached(self, folder: Path) -> Callable[[], Graphs]:
        return partial(RemoteGraphs, self._engine, self._key)

    def select(self, query: str) -> list[tuple[str, ...]]:
        rows = self._results.select(own_query(query, self._naming), "", "").rows
        return [tuple(["" if term is None else term.value for term in row]) for row in rows]  # type: ignore[union-attr]

    def select_iris(self, queries: Sequence[str]) -> list[str]:
        """The results come as JSON, because engines differ in how they write TSV, and may cut a long answer."""
        return [iri for query in queries for row in self.select(query) for iri in row]

    def names(self) -> list[str]:
        return self._noted(_HAS_GRAPH)

    def dump(self, graph: str) -> bytes:
        return "".join(f"{triple} .\n" for triple in self._triples(graph)).encode()

    def dump_to(self, graph: str, file: BinaryIO) -> None:
        file.seek(0)
        file.truncate()
        file.writelines(f"{triple} .\n".encode() for triple in self._triples(graph))

    def add(self, quads: str) -> None:
        self._insert([line for line in dict.fromkeys(self._naming.inward(quads).split("\n")) if line])

    def change(self, removed: Collection[str], added: Collection[str]) -> None:
        old, new = ([self._naming.inward(line.rstrip("\n")) for line in lines] for lines in (removed, added))
        if len(old) + len(new) <= 1:
            self._apply(old, new)
            return
        packed = zlib.compress(json.dumps([self._marks(), old, new]).encode(), 1)
        self._write("INSERT", [self._note(_REDO, piece) for piece in pieces(packed)])
        self._apply(old, new)
        self._forget(_REDO)

    def check(self) -> None:
        """Raises Damaged if an update has come after later ones."""
        self._turns.check()

    def recover(self) -> None:
        """Finish a change that was cut short. If its note is not whole, it was not begun, or it was finished."""
        self._turns.begin()  # before anything is read, as the last writer may have left an update on its way
        if noted := self._noted(_REDO):
            try:
                marks, old, new = json.loads(zlib.decompress(joined(noted)))
            except (ValueError, zlib.error):
                pass
            else:
                if marks == self._marks():
                    self._apply(old, new)
            self._forget(_REDO)

    def clear(self) -> None:
        """The watermark goes first, and the list of graphs last."""
        self._forget(_REDO)
        self._turns.update(own_query("DELETE WHERE" + WATERMARK.removeprefix("SELECT ?mark"), self._naming))
        self._turns.forget_others()
        graphs = [*map(self._naming.graph, self.names())]
        for some in (*(graphs[start : start + 50] for start in range(0, len(graphs), 50)), [self._naming.own_graph]):
            self._turns.update("; ".join(f"DROP SILENT GRAPH <{graph}>" for graph in some))
        self._turns.end()
        self._listed.clear()

    def solve(
        self, query: str, only: str | None, *, limit: int | None = None, dataset: Dataset | None = None
    ) -> Solutions:
        # What Oxigraph cannot parse or does not know is refused here: an engine's own functions may read its files.
        shape = Oxigraph(None).solve(query, None, limit=0)
        dataset = ([only], [only]) if only else dataset
        names = self.names()
        try:
            rewritten = user_query(query if only else over_merged_graphs(query), self._naming)
            dataset = dataset or rewritten.dataset
            found = self._solved_there(rewritten, dataset or (names, names), names, limit)
            return _in_order(found, shape.variables)
        except TooSlow as error:
            raise QueryError(f"The query failed: {error}") from None
        except (Unusual, Refused) as error:
            reason = str(error) or "A query of this form is not sent to the graph engine."
        wanted = {*dataset[0], *dataset[1]} if dataset else {*names}
        return self._copy(wanted & {*names}, reason).solve(query, None, limit=limit, dataset=dataset)

    def _solved_there(self, query: Rewritten, dataset: Dataset, names: list[str], limit: int | None) -> Solutions:
        """Both kinds of clause are always given, or the engine would choose the graphs."""
        if query.has_path and self._is_virtuoso():
            raise Refused("Virtuoso is sent no path with + or *, as it leaves out rows without a word.")
        if "STRUUID(" in query.body and self._is_virtuoso():
            raise Refused("Virtuoso cannot tell a subquery's rows apart, and would repeat them for each graph.")
        nothing = [f"{self._naming.stem}/nothing"]
        default, named = ([*map(self._naming.graph, sorted({*some} & {*names}))] or nothing for some in dataset)
        named = named if query.names_graphs else nothing
        if max(len(default), len(named)) > _GRAPHS:
            raise Refused(f"The graph engine is sent no query over more than {_GRAPHS:,} graphs.")
        clauses = " ".join([*(f"FROM <{one}>" for one in default), *(f"FROM NAMED <{one}>" for one in named)])
        if query.form == "SELECT":
            return self._results.select(query.head, clauses, query.body, limit, own=False)
        text = f"{query.head} {clauses} {query.body}"
        return self._results.ask(text) if query.form == "ASK" else self._results.construct(text, limit)

    def _is_virtuoso(self) -> bool:
        """By one of its own functions, as a proxy may hide its name."""
        try:
            return self._results.ask('ASK { FILTER (<bif:length>("a") = 1) }').rows == [(ox.Literal(True),)]
        except Refused:
            return False

    def _copy(self, graphs: Iterable[str], reason: str) -> Oxigraph:
        copy, names, size = Oxigraph(None), sorted(graphs), 0
        groups = [" ".join(f"<{one}>" for one in names[start : start + 200]) for start in range(0, len(names), 200)]
        patterns = [f"{{ VALUES ?g {{ {group} }} GRAPH ?g {{ ?s ?p ?o }} }}" for group in groups]
        for pattern in patterns:
            size += int(self.select(f"SELECT (COUNT(*) AS ?size) {pattern}")[0][0])
            if size > COPY_LIMIT:
                raise QueryError(
                    f"{reason} With over {COPY_LIMIT:,} quads, the graphs are too large to run it here instead. "
                    "Use the scope current, or name fewer graphs with FROM."
                )
        for pattern in patterns:
            rows = self._results.select(own_query(f"SELECT ?s ?p ?o ?g {pattern}", self._naming), "", "").rows
            copy.add("".join(f"{s} {p} {o} {g} .\n" for s, p, o, g in rows))
        return copy

    def _triples(self, graph: str) -> Iterator[str]:
        query = f"SELECT ?s ?p ?o {{ GRAPH {ox.NamedNode(self._naming.graph(graph))} {{ ?s ?p ?o }} }}"
        return (f"{s} {p} {o}" for s, p, o in self._results.select(query, "", "").rows)

    def _marks(self) -> list[str]:
        return sorted(mark for (mark,) in self.select(WATERMARK))

    def _note(self, kind: str, value: str) -> str:
        return f"{self._own} <{kind}> {value} {self._own} ."

    def _noted(self, kind: str) -> list[str]:
        return [one for (one,) in self.select(f"SELECT ?one {{ GRAPH {self._own} {{ {self._own} <{kind}> ?one }} }}")]

    def _forget(self, kind: str) -> None:
        self._turns.update(f"DELETE WHERE {{ GRAPH {self._own} {{ {self._own} <{kind}> ?one }} }}")

    def _apply(self, removed: Sequence[str], added: Sequence[str]) -> None:
        self._write("DELETE", removed)
        self._insert(added[:-1])
        self._insert(added[-1:])

    def _insert(self, lines: Sequence[str]) -> None:
        graphs = {line.rsplit(" ", 2)[1] for line in lines} - self._listed
        if stray := next((graph for graph in graphs if not graph.startswith(f"<{self._naming.stem}")), None):
            raise StoreError(f"The graph {stray} cannot be kept apart from those of other spaces.")
        self._write("INSERT", [self._note(_HAS_GRAPH, graph) for graph in graphs])
        self._listed |= graphs
        self._write("INSERT", lines)

    def _write(self, verb: str, lines: Sequence[str]) -> None:
        lines = [short for line in lines for short in shortened(self._naming.guarded(line), self._naming)]
        if verb == "INSERT":
            self._introduce({*map(rare_kind, lines)} - self._introduced)
        start = size = 0
        for end, line in enumerate(lines, 1):
            size += len(line)
            if end - start == _LINES or size > _BYTES or end == len(lines):
                self._write_some(verb, lines[start:end])
                start, size = end, 0

    def _introduce(self, kinds: set[str]) -> None:
        """Virtuoso may take a large update back and repeat it, and then forgets a datatype that it first met there."""
        for kind in sorted(kinds):
            self._write_some("INSERT", [self._note(_KNOWS, f'"x"{kind}')])
        self._introduced |= kinds

    def _write_some(self, verb: str, lines: Sequence[str]) -> None:
        """One value that the engine refuses, such as an integer past 64 bits, must not hold up the space for ever."""
        # An insertion that comes late may bring back a graph, which must then be found to be dropped.
        graphs = {line.rsplit(" ", 2)[1] for line in lines} - {self._own} if verb == "INSERT" else ()
        listing = [self._note(_HAS_GRAPH, graph) for graph in graphs]
        try:
            self._turns.update(f"{verb} DATA {{{in_graphs(lines)}}}", listing)
        except Refused:
            if len(lines) > 1:
                self._write_some(verb, lines[: len(lines) // 2])
                self._write_some(verb, lines[len(lines) // 2 :])
            elif (retyped := self._naming.retyped(lines[0])) != lines[0]:
                self._turns.update(f"{verb} DATA {{{in_graphs([retyped])}}}", listing)
            else:
                raise


def _in_order(found: Solutions, variables: list[str]) -> Solutions:
    """Engines order the columns of `SELECT *` as they like."""
    if {*variables} - {*found.variables}:
        raise Unusual
    places = [found.variables.index(name) for name in variables]
    return Solutions(found.form, variables, [tuple([row[place] for place in places]) for row in found.rows])
