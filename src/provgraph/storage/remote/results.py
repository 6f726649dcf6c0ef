"""Fetches complete results from an engine that may truncate them, with terms as the embedded engine returns them."""

import json
from functools import lru_cache
from typing import Any

import pyoxigraph as ox

from provgraph.model.errors import StoreError
from provgraph.records.terms import XSD
from provgraph.storage.oxigraph import TRIPLE, Solutions, Term
from provgraph.storage.remote import long_texts
from provgraph.storage.remote.endpoint import TRIPLES, Endpoint, Refused
from provgraph.storage.remote.naming import Naming

_ALREADY_CANONICAL = (XSD + "string", XSD + "integer")


@lru_cache(maxsize=4096)
def _canonical(literal: ox.Literal) -> Term:
    """Return a literal in Oxigraph's form. Virtuoso writes 1 for true, and pads times with zeros."""
    store = ox.Store()
    store.add(ox.Quad(literal.datatype, literal.datatype, literal))
    canonical: Term = next(iter(store)).object
    return canonical


class Results:
    def __init__(self, endpoint: Endpoint, naming: Naming) -> None:
        self._endpoint = endpoint
        self._naming = naming

    def select(self, head: str, clauses: str, body: str, limit: int | None = None, internal: bool = True) -> Solutions:
        """Run a SELECT, page by page if it is truncated.

        FROM `clauses` are separate, as they must stay outside a subquery.
        """
        solutions, truncated = self._page(f"{head} {clauses} {body}", internal)
        size = len(solutions.rows)
        if truncated and size and (limit is None or size < limit):
            inner = f"{clauses} WHERE {{ {{ {head} {body} }} }}"
            columns = " ".join(f"?{name}" for name in solutions.variables)
            rows = solutions.rows
            rows.clear()
            while len(rows) % size == 0 and (limit is None or len(rows) < limit):
                page, _ = self._page(f"SELECT {columns} {inner} OFFSET {len(rows)} LIMIT {size}", internal)
                rows += page.rows
                if not page.rows:
                    break
            if limit is None or len(rows) < limit:
                self._require_complete(
                    rows, f"{clauses} WHERE {{ {{ SELECT DISTINCT {columns} {{ {{ {head} {body} }} }} }} }}"
                )
        return solutions._replace(rows=solutions.rows[:limit])

    def _require_complete(self, rows: list[tuple[Term | None, ...]], distinct: str) -> None:
        """Refuse pages that missed a row.

        Their order is not guaranteed, but a missed row leaves another there twice.
        """
        if (different := len(set(rows))) < len(rows):
            ((count,),) = self._page(f"SELECT (COUNT(*) AS ?count) {distinct}", True)[0].rows
            if not isinstance(count, ox.Literal) or int(count.value) != different:
                raise Refused(f"The graph engine at {self._endpoint.name} truncated a result. Raise its limit on rows.")

    def ask(self, query: str) -> Solutions:
        answer = self._json(self._endpoint.query(query, retry_slow=False).body)
        if "boolean" not in answer:
            raise Refused(f"The graph engine at {self._endpoint.name} did not answer ASK with true or false.")
        return Solutions("ask", ["answer"], [(ox.Literal(bool(answer["boolean"])),)])

    def construct(self, query: str, limit: int | None) -> Solutions:
        body, truncated = self._endpoint.query(query, TRIPLES, retry_slow=False)
        try:
            triples = dict.fromkeys(
                tuple(map(self._from_engine, quad.triple)) for quad in ox.parse(body, ox.RdfFormat.TURTLE)
            )
        except SyntaxError:
            truncated = True
        if truncated:
            raise Refused(f"The graph engine at {self._endpoint.name} truncated a result.")
        return Solutions("construct", [*TRIPLE], [*triples][:limit])

    def _page(self, query: str, internal: bool) -> tuple[Solutions, bool]:
        body, truncated = self._endpoint.query(query, retry_slow=internal)
        answer = self._json(body)
        try:
            variables = answer["head"]["vars"]
            rows = [tuple([self._term(row.get(name)) for name in variables]) for row in answer["results"]["bindings"]]
        except (KeyError, SyntaxError, TypeError, ValueError):
            raise Refused(f"The graph engine at {self._endpoint.name} returned invalid RDF terms.") from None
        return Solutions("select", variables, rows), truncated

    def _json(self, body: bytes) -> dict[str, Any]:
        try:
            answer = json.loads(body, strict=False)
        except ValueError:
            answer = None
        if not isinstance(answer, dict):
            kind = Refused if body.lstrip().startswith(b"{") else StoreError  # it may fail after it has begun
            raise kind(f"The graph engine at {self._endpoint.name} did not answer with SPARQL results in JSON.")
        return answer

    def _term(self, binding: dict[str, str] | None) -> Term | None:
        if binding is None:
            return None
        kind, value = binding["type"], self._naming.from_engine(binding["value"])
        if kind == "uri":
            return ox.NamedNode(value)
        if kind == "bnode":
            return ox.BlankNode("b" + value.encode().hex())
        if binding.get("datatype") == self._naming.long:
            rows = self.select(long_texts.pieces_query(value, self._naming), "", "").rows
            pieces = (piece.value for (piece,) in rows if isinstance(piece, ox.Literal))
            return self._from_engine(long_texts.restored(pieces).object)
        if "xml:lang" in binding or "datatype" not in binding:
            return ox.Literal(value, language=binding.get("xml:lang"))
        datatype = self._naming.from_engine(binding["datatype"].removeprefix(self._naming.typed))
        literal = ox.Literal(value, datatype=ox.NamedNode(datatype))
        return literal if datatype in _ALREADY_CANONICAL else _canonical(literal)

    def _from_engine(self, term: Term) -> Term | None:
        if isinstance(term, ox.NamedNode):
            return self._term({"type": "uri", "value": term.value})
        if isinstance(term, ox.Literal):
            detail = {"xml:lang": term.language} if term.language else {"datatype": term.datatype.value}
            return self._term({"type": "literal", "value": term.value, **detail})
        return term
