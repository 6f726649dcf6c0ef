"""One space's graphs in a shared engine, which need offer no transactions."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import BinaryIO

import pyoxigraph as ox

from provgraph.model.errors import QueryError, StoreError
from provgraph.records.provo import term
from provgraph.storage.config import Engine
from provgraph.storage.distinct_union import over_merged_graphs
from provgraph.storage.oxigraph import Dataset, Graphs, Oxigraph, Solutions, in_graphs
from provgraph.storage.remote.endpoint import Endpoint, Refused, TooSlow
from provgraph.storage.remote.late_updates import Turns
from provgraph.storage.remote.long_texts import shortened
from provgraph.storage.remote.naming import Naming, rare_kind
from provgraph.storage.remote.results import Results
from provgraph.storage.remote.rewriting import Rewritten, Unusual, own_query, user_query

COPY_LIMIT = 2_000_000  # quads that are fetched for a query that the engine cannot run
_LINES, _BYTES = 1000, 500_000  # of one update
_GRAPHS = 1000  # in the FROM clauses of one query
_HAS_GRAPH = "urn:provgraph:engine#graph"
_KNOWS = "urn:provgraph:engine#knows"


class RemoteGraphs:
    """A private graph lists the space's graphs, so that a query can be kept to them."""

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

    def remove(self, lines: Collection[str]) -> None:
        self._write("DELETE", [self._naming.inward(line.rstrip("\n")) for line in lines])

    def marks(self) -> list[str]:
        return [mark for (mark,) in self.select(f"SELECT ?mark {{ {self._marked('?mark')} }}")]

    def has_mark(self, mark: str) -> bool:
        return mark in self.marks()

    def move_mark(self, old: str | None, new: str) -> None:
        self._turns.update(f"INSERT DATA {{ {self._marked(term(new))} }}")
        if old:
            self._turns.update(f"DELETE DATA {{ {self._marked(term(old))} }}")

    def opened(self, writable: bool) -> "RemoteGraphs":
        """Return these graphs, or raise `Damaged` if an update has taken effect after later ones."""
        self._turns.check()
        if writable:
            self._turns.begin()  # before anything is read, as the last writer may have left an update on its way
        return self

    def clear(self) -> None:
        """Drop the space's graphs. The watermark goes first, and the list of graphs last."""
        self._turns.update(f"DELETE WHERE {{ {self._marked('?mark')} }}")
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

    def _marked(self, mark: str) -> str:
        """Return the pattern of a watermark. Its graph is not listed, so users' queries are never sent to it."""
        stem = f"{self._naming.stem}/index#"
        return f"GRAPH <{stem}graph> {{ <{stem}graph> <{stem}watermark> {mark} }}"

    def _note(self, kind: str, value: str) -> str:
        return f"{self._own} <{kind}> {value} {self._own} ."

    def _noted(self, kind: str) -> list[str]:
        return [one for (one,) in self.select(f"SELECT ?one {{ GRAPH {self._own} {{ {self._own} <{kind}> ?one }} }}")]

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
