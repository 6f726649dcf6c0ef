"""Rewrites a query so that its default graph is a set, as SPARQL says. Engines repeat a triple for each graph.

A pattern's solutions are made distinct once, as a whole, so the engine still chooses the order of its joins. That must
drop only the repeated triples. So everything else that can give two equal solutions gets a variable: a blank node, the
middle of a path, the branch of a UNION, and a row of VALUES or of a subquery.

Storing the union as a graph of its own would make stores larger and loads slower.
"""

from collections import deque
from collections.abc import Sequence
from itertools import count, pairwise

import pyoxigraph as ox

from provgraph.model.errors import QueryError
from provgraph.records.terms import PREFIXES, RDF
from provgraph.storage.sparql_tokens import Token, keys_in, text_of, token_tree

_FORMS = ("SELECT", "CONSTRUCT", "ASK", "DESCRIBE")
_COUNTING = {"COUNT", "SUM", "AVG", "GROUP_CONCAT"}
_VOLATILE = {"RAND", "UUID", "STRUUID", "BNODE"}  # they would make the repeats differ
_NOT_VERBS = ("OPTIONAL", "LATERAL", "MINUS", "GRAPH", "FILTER", "BIND", "VALUES", ".", ";")
_END = Token("sign", ".")
_CANNOT_REWRITE = (
    "The query is valid, but cannot be run over the union of the graphs as it is written. Put spaces between its words."
)


def over_merged_graphs(query: str) -> str:
    """Return the rewritten query, which must have passed `check_query`. A SyntaxError refers to the original text."""
    _variables(query)
    try:
        tokens = token_tree(query)
        start = next(position for position, token in enumerate(tokens) if token.key.startswith(_FORMS))
        prefix = next(prefix for number in count() if (prefix := f"pg{number}_") not in query)
        rewriter = _Rewriter(text_of(tokens[:start]), prefix)
        rewritten = rewriter.query(tokens[start:])
    except (ValueError, IndexError, StopIteration, SyntaxError):
        raise QueryError(_CANNOT_REWRITE) from None
    return f"{rewriter.prologue} {rewritten}" if rewriter.changed else query


def _variables(query: str) -> list[str]:
    result = ox.Store().query(query, prefixes=PREFIXES)
    return [str(variable) for variable in result.variables] if isinstance(result, ox.QuerySolutions) else []


class _Rewriter:
    def __init__(self, prologue: str, prefix: str) -> None:
        self.prologue = prologue
        self.changed = False
        self._prefix = prefix
        self._numbers = count()
        self._labels: dict[str, str] = {}

    def variable(self, label: str | None = None) -> str:
        fresh = f"?{self._prefix}{next(self._numbers)}"
        return fresh if label is None else self._labels.setdefault(label, fresh)

    def query(self, tokens: Sequence[Token]) -> str:
        """Rewrite a query or a subquery."""
        braces = [position for position, token in enumerate(tokens) if token.kind == "{"]
        has_template = tokens[0].key == "CONSTRUCT" and tokens[1].kind == "{"
        if not braces or "VALUES" in (
            token.key for token in tokens[: braces[has_template]]
        ):  # DESCRIBE needs no pattern
            return text_of(tokens)
        position = braces[has_template]
        head, body, tail = tokens[:position], tokens[position], tokens[position + 1 :]
        if not _repeats_matter(head, body, tail):
            return self.as_written(tokens)
        group = _Group(self, body.inside, in_graph=False)
        if not group.repeats:
            return self.as_written(tokens)
        self.changed = True
        pattern = f"SELECT DISTINCT * {{ {group.text} }}"
        if _selects_all([*head, *tail]):  # it must not see the variables that were added
            names = _variables(f"{self.prologue} SELECT * {text_of([body])}")
            pattern = f"SELECT {' '.join(names or [self.variable()])} {{ {pattern} }}"
        if head[0].key == "CONSTRUCT" and not has_template:
            head = (head[0], body, *head[1:])
        return f"{self.as_written(head)} {{ {pattern} }} {self.as_written(tail)}"

    def as_written(self, tokens: Sequence[Token]) -> str:
        """Return the tokens' text with only their subqueries rewritten, and not those inside GRAPH."""
        parts = []
        for position, token in enumerate(tokens):
            if not token.inside or (position > 1 and tokens[position - 2].key == "GRAPH"):
                parts.append(text_of([token]))
            else:
                inside = self.query(token.inside) if _is_subquery(token.inside) else self.as_written(token.inside)
                parts.append(token.before + token.text + inside + text_of([token._replace(inside=())])[-1])
        return "".join(parts)


def _is_subquery(tokens: Sequence[Token]) -> bool:
    return bool(tokens) and tokens[0].key.startswith("SELECT")


def _repeats_matter(head: Sequence[Token], body: Token, tail: Sequence[Token]) -> bool:
    """Return whether repeated solutions could change a query's result."""
    if (keys_in(head) | keys_in(tail)) & (_COUNTING | _VOLATILE) or keys_in([body]) & _VOLATILE:
        return True
    if head[0].key.startswith("SELECT"):
        return head[1].key != "DISTINCT"
    template = text_of(head if len(head) > 1 and head[1].kind == "{" else [body] * (head[0].key == "CONSTRUCT"))
    return bool(tail) or any(mark in template for mark in ("[", "(", "_:"))  # each solution gets new blank nodes


def _selects_all(tokens: Sequence[Token]) -> bool:
    """Return whether a `*` selects every variable."""
    keys = [token.key for token in tokens]
    stars = any(
        pair in (("SELECT", "*"), ("DISTINCT", "*"), ("REDUCED", "*"), ("DESCRIBE", "*")) for pair in pairwise(keys)
    )
    return stars or any(_selects_all(token.inside) for token in tokens)


class _Group:
    """A group graph pattern, rewritten so that its solutions over a set of triples are all different."""

    def __init__(self, rewriter: _Rewriter, tokens: Sequence[Token], in_graph: bool) -> None:
        self.repeats = False  # whether it matches triples of the default graph
        self._rewriter, self._in_graph = rewriter, in_graph
        self._parts: list[str] = []
        self._filters: list[str] = []
        if _is_subquery(tokens):
            query = text_of(tokens) if in_graph else rewriter.query(tokens)
            self._parts.append(f"{{ {query} }} BIND(STRUUID() AS {rewriter.variable()})")
        else:
            rest = deque(tokens)
            while rest:
                self._element(rest)
        self.text = " ".join(self._parts + self._filters)

    def _element(self, rest: deque[Token]) -> None:
        first = rest[0]
        if first.kind == "{":
            self._union(rest)
            return
        if first.key not in _NOT_VERBS:
            self.repeats |= not self._in_graph
            self._properties(self._node(rest), rest)
            return
        key = rest.popleft().key
        if key == "LATERAL" or (key == "BIND" and keys_in([rest[0]]) & _VOLATILE):
            self._parts = [f"{{ SELECT DISTINCT * {{ {' '.join(self._parts)} }} }}"]
        if key in ("OPTIONAL", "LATERAL"):
            self._parts.append(f"{key} {{ {self._inner(rest.popleft())} }}")
        elif key == "GRAPH":
            self._parts.append(f"GRAPH {rest.popleft().text} {{ {self._inner(rest.popleft(), in_graph=True)} }}")
        elif key in ("MINUS", "BIND", "FILTER"):
            tokens = [rest.popleft()]
            while tokens[-1].kind not in ("(", "{"):
                tokens.append(rest.popleft())
            text = text_of(tokens) if self._in_graph else self._rewriter.as_written(tokens)
            (self._filters if key == "FILTER" else self._parts).append(f"{key} {text}")
        elif key == "VALUES":
            self._values(rest.popleft(), deque(rest.popleft().inside))

    def _inner(self, braces: Token, in_graph: bool = False) -> str:
        group = _Group(self._rewriter, braces.inside, in_graph or self._in_graph)
        self.repeats |= group.repeats
        return group.text

    def _union(self, rest: deque[Token]) -> None:
        branches = [self._inner(rest.popleft())]
        while rest and rest[0].key == "UNION":
            rest.popleft()
            branches.append(self._inner(rest.popleft()))
        if len(branches) > 1:
            tag = self._rewriter.variable()
            branches = [f"{text} BIND({number} AS {tag})" for number, text in enumerate(branches)]
        self._parts.append(" UNION ".join(f"{{ {text} }}" for text in branches))

    def _values(self, names: Token, rest: deque[Token]) -> None:
        rows: list[str] = []
        while rest:
            rows.append(f"({text_of(rest.popleft().inside) if names.kind == '(' else _term(rest)} {len(rows)})")
        columns = text_of(names.inside) if names.kind == "(" else names.text
        self._parts.append(f"VALUES ({columns} {self._rewriter.variable()}) {{ {' '.join(rows)} }}")

    def _node(self, rest: deque[Token]) -> str:
        if rest[0].kind == "[":
            node = self._rewriter.variable()
            self._properties(node, deque(rest.popleft().inside))
            return node
        if rest[0].kind == "(":
            members = deque(rest.popleft().inside)
            first = node = self._rewriter.variable() if members else f"<{RDF}nil>"
            while members:
                member = self._node(members)
                following = self._rewriter.variable() if members else f"<{RDF}nil>"
                self._parts.append(f"{node} <{RDF}first> {member} ; <{RDF}rest> {following} .")
                node = following
            return first
        return self._rewriter.variable(rest.popleft().text) if rest[0].text.startswith("_:") else _term(rest)

    def _properties(self, subject: str, rest: deque[Token]) -> None:
        while _next(rest).key not in _NOT_VERBS and _next(rest).kind != "{":
            path = _path(rest)
            while True:
                target = self._node(rest)
                self._add_path(subject, path, target, _annotations(rest))
                if _next(rest).key != ",":
                    break
                rest.popleft()
            if _next(rest).key != ";":
                return
            while _next(rest).key == ";":
                rest.popleft()

    def _add_path(self, start: str, path: Sequence[Token], end: str, annotations: str = "") -> None:
        """Add the patterns of a path. Sequences are split, as any other path gives each pair of ends only once."""
        keys = [token.key for token in path]
        if "|" not in keys and "/" in keys:
            cut, middle = keys.index("/"), self._rewriter.variable()
            self._add_path(start, path[:cut], middle)
            self._add_path(middle, path[cut + 1 :], end)
        elif "|" not in keys and keys[0] == "^":
            self._add_path(end, path[1:], start)
        elif len(path) == 1 and path[0].kind == "(":
            self._add_path(start, path[0].inside, end)
        else:
            self._parts.append(f"{start} {text_of(path)} {end} {annotations} .")


def _next(rest: deque[Token]) -> Token:
    return rest[0] if rest else _END


def _term(rest: deque[Token]) -> str:
    tokens = [rest.popleft()]
    if _next(rest).key == "^^":
        tokens += (rest.popleft(), rest.popleft())
    depth = int(tokens[0].key == "<")  # a triple between << and >>
    while depth:
        tokens.append(rest.popleft())
        depth += (tokens[-1].key == "<") - (tokens[-1].key == ">")
    return text_of(tokens)


def _path(rest: deque[Token]) -> list[Token]:
    path: list[Token] = []
    while True:
        while rest[0].key in ("^", "!"):
            path.append(rest.popleft())
        path.append(rest.popleft())
        if rest[0].key in ("*", "+", "?"):
            path.append(rest.popleft())
        if rest[0].key not in ("/", "|"):
            return path
        path.append(rest.popleft())


def _annotations(rest: deque[Token]) -> str:
    """Consume RDF 1.2 annotations, and return them unchanged. No record has a reifier."""
    tokens: list[Token] = []
    while (first := _next(rest)).key == "~" or (first.kind == "{" and first.inside and first.inside[0].key == "|"):
        tokens.append(rest.popleft())
        if first.key == "~" and _next(rest).kind in ("variable", "iri", "name", "["):
            tokens.append(rest.popleft())
    return text_of(tokens)
