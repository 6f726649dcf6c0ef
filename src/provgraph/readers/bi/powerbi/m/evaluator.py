"""Evaluates a model's queries, each once and only as far as a table needs it."""

import re
from collections import ChainMap
from collections.abc import Callable, Mapping
from typing import NamedTuple

from provgraph.model.errors import InputError
from provgraph.model.secrets import MASK, suggests_a_secret
from provgraph.readers.bi.powerbi.m.calls import Call
from provgraph.readers.bi.powerbi.m.columns import COLUMNS, selected
from provgraph.readers.bi.powerbi.m.connectors import CONNECTORS, address_in, file_in, navigated, navigates, opened
from provgraph.readers.bi.powerbi.m.parser import MParser
from provgraph.readers.bi.powerbi.m.rows import ROWS, combined
from provgraph.readers.bi.powerbi.m.texts import MAX_TEXT, built, choice_of, joined
from provgraph.readers.bi.powerbi.m.values import (
    Document,
    Frame,
    Function,
    Items,
    Navigation,
    Record,
    Scalar,
    Value,
    constant,
    node_of,
    unknown_frame,
)
from provgraph.readers.bi.powerbi.syntax import Term
from provgraph.readers.bi.publication import Publication
from provgraph.readers.flow.nodes import (
    EXPRESSION,
    OPAQUE,
    Node,
    Origin,
    chosen,
    computed,
    has_sources,
    leaf,
    reachable,
)

MAX_TERMS = 2_000_000  # that one model may evaluate, as functions that call each other can multiply them
_SHOWN = 400
_LIBRARY = CONNECTORS | COLUMNS | ROWS
# The families whose functions work on their arguments alone.
_PLAIN = re.compile(
    r"#(?:date|datetime|datetimezone|time|duration|binary)|(?:Text|Number|Date|DateTime|DateTimeZone|Duration|Time"
    r"|Logical|List|Value|Int8|Int16|Int32|Int64|Byte|Single|Double|Decimal|Currency|Percentage|Character|Guid|Uri"
    r"|Splitter|Combiner|Replacer|Comparer|Binary|Lines|Type|Record)\.\w+"
)
_UNCHANGING = ("Text.From", "Binary.Buffer", "List.Buffer", "Value.ReplaceType")
_REACHES_OUT = re.compile(r"\b(?:Web|Odbc|OleDb|OData)\.|bearer |authorization", re.IGNORECASE)

Names = ChainMap[str, Callable[[], Value]]


class Query(NamedTuple):
    text: str
    line: int
    scope: str
    spans_lines: bool  # of the file, and is not one string of JSON


class _Where(NamedTuple):
    parser: MParser
    query: Query
    names: Names
    step: str = ""


class Evaluator:
    def __init__(self, publication: Publication, queries: Mapping[str, Query], sources: Mapping[str, Value]) -> None:
        self.publication = publication
        self._terms = 0
        self._names: Names = ChainMap({name: _given(value) for name, value in sources.items()})
        for name, query in queries.items():
            secret = suggests_a_secret(name)
            self._names[name] = _given(constant(MASK)) if secret else _once(name, lambda query=query: self.value(query))  # type: ignore[misc]

    def named(self, name: str) -> Value | None:
        return self._names[name]() if name in self._names else None

    def value(self, query: Query) -> Value:
        parser = MParser(query.text)
        try:
            term = parser.whole()
        except InputError as error:
            self.publication.partial(query.line, f"{query.scope}: {error}", status="syntax-error")
            words = dict.fromkeys(token.text.removeprefix("#").strip('"') for token in parser.tokens)
            return unknown_frame(node for word in words if word in self._names for node in self._inputs(word))
        return self._value(term, _Where(parser, query, self._names))

    def _inputs(self, name: str) -> list[Node]:
        try:
            return [node_of(self._names[name]())]
        except InputError:  # the query's own name
            return []

    def frame(self, value: Value, line: int) -> Frame:
        if isinstance(value, Navigation | Document):
            return opened(value, self.publication, line)
        if isinstance(value, Record):
            return Frame(
                {name: one if isinstance(one, Frame) else Scalar(node_of(one)) for name, one in value.fields.items()}
            )
        if isinstance(value, Scalar) and any(one.extent == OPAQUE for one in reachable([value.node])):
            return unknown_frame([value.node])  # a part of what an unknown function gives, which has been reported
        if not isinstance(value, Frame):
            raise InputError("it is given something other than a table")
        return value

    def _value(self, term: Term, where: _Where) -> Value:
        self._terms += 1
        if self._terms > MAX_TERMS:
            raise RecursionError
        match term.kind:
            case "string":
                return constant(term.text)
            case "constant":
                return constant()
            case "name":
                return self._name(term, where)
            case "let" | "record":
                return self._bound(term, where)
            case "function":
                return Function(lambda arguments: self._body(term, where, arguments))
        parts = [self._value(part, where) for part in term.parts]
        try:
            return self._combination(term, parts, where)
        except InputError as error:
            name = parts[0].name if isinstance(parts[0], Function) else ""
            return self._untraced(f"{name}: {error}" if name else str(error), parts, term, where)

    def _combination(self, term: Term, parts: list[Value], where: _Where) -> Value:
        first, line = parts[0] if parts else constant(), self._origin(term, where).line
        match term.kind:
            case "list":
                return Items(parts)
            case "if":
                return self._choice(parts, line)
            case "operation":
                return self._operation(term.text.split(), parts, line)
            case "projection":
                return selected(self.frame(first, line), [one.text for one in term.parts[1:]])
            case "field":
                return self._field(first, term.text)
            case "item" if isinstance(first, Navigation | Document) and navigates(first, parts[-1]):
                return navigated(first, parts[-1])
            case "item" if isinstance(first, Frame) and first.folder:
                return file_in(first, parts[-1], self.publication)
            case "item" if isinstance(first, Frame | Navigation | Document):
                table = self.frame(first, line)
                key = parts[-1].fields if isinstance(parts[-1], Record) else {}
                return table.filtered(*table.nodes(key), *map(node_of, key.values()), *table.order)
            case "item":
                return Scalar(computed([node_of(first)], map(node_of, parts[1:])))
        if isinstance(first, Function):
            return self._library(first.name, parts[1:], term, where) if first.name else first.call(parts[1:])
        if isinstance(first, Scalar):  # what a splitter or a combiner gives
            return Scalar(computed(map(node_of, parts)))
        raise InputError("it calls something other than a function")

    def _name(self, term: Term, where: _Where) -> Value:
        if term.text in where.names:
            return where.names[term.text]()
        if "." in term.text or term.text.startswith("#"):
            return Function(lambda arguments: self._library(term.text, arguments, term, where), term.text)
        origin = self._origin(term, where)
        self.publication.missing(origin.line, f'{origin.scope}: the query "{term.text}" is not in the model.')
        return unknown_frame([])

    def _bound(self, term: Term, where: _Where) -> Value:
        """A step may name a later one. Those that are needed are done in their order, so that the stack stays low."""
        names = where.names.new_child()
        bindings = {one.text: one.parts[0] for one in term.parts if one.kind == "binding"}

        def step(name: str) -> Callable[[], Value]:
            # Inside its own definition, a name means what it does outside.
            own = names.new_child({name: where.names[name]}) if name in where.names else names
            inner = where._replace(
                names=own, step=name if term.kind == "let" and where.names is self._names else where.step
            )
            return _once(name, lambda: self._value(bindings[name], inner))

        names.update({name: step(name) for name in bindings})
        if term.kind == "record":
            return Record({name: names[name]() for name in bindings})
        needed: set[str] = set()
        pending = [term.parts[-1]]
        for one in pending:
            found = {part.text for part in one.walk() if part.kind == "name" and part.text in bindings} - needed
            needed |= found
            pending += (bindings[name] for name in found)
        for name in (name for name in bindings if name in needed):
            names[name]()
        return self._value(term.parts[-1], where._replace(names=names))

    def _body(self, term: Term, where: _Where, arguments: list[Value]) -> Value:
        given = [*arguments, *[constant()] * len(term.parts)]
        own = {one.text: _given(value) for one, value in zip(term.parts[:-1], given, strict=False)}
        return self._value(term.parts[-1], where._replace(names=where.names.new_child(own)))

    def _field(self, holder: Value, name: str) -> Value:
        if isinstance(holder, Navigation | Document) and name in ("Data", "Content", "Items"):
            return holder
        if isinstance(holder, Record) and name in holder.fields:
            return holder.fields[name]
        if isinstance(holder, Scalar | Record):
            return Scalar(computed([node_of(holder)]))
        table = self.frame(holder, 1)
        found = table.column(name)
        return found if isinstance(found, Frame) or not table.rows.control else Scalar(Node([found.node], [table.rows]))

    def _choice(self, parts: list[Value], line: int) -> Value:
        tests, values = [node_of(one) for one in parts[:-1:2]], [*parts[1:-1:2], parts[-1]]
        is_value = any(isinstance(one, Scalar) and has_sources(one.node) for one in values)
        if not is_value and any(isinstance(one, Frame | Navigation | Document) for one in values):
            tables = [self.frame(one, line) for one in values if not isinstance(one, Scalar)]
            return combined(tables).filtered(*tests)
        return choice_of(Scalar(chosen(map(node_of, values), tests)), values)

    def _operation(self, operators: list[str], parts: list[Value], line: int) -> Value:
        if set(operators) == {"&"}:
            if text := joined(parts):
                return text
            if all(isinstance(one, Frame | Navigation | Document) for one in parts):
                return combined([self.frame(one, line) for one in parts])
            lists = [one.values for one in parts if isinstance(one, Items)]
            if len(lists) == len(parts) and sum(map(len, lists)) <= MAX_TEXT:
                return Items([one for some in lists for one in some])
        if operators == ["try"] and len(parts) == 2 and not isinstance(parts[1], Function):
            return self._choice([constant(), *parts], line)
        return Scalar(computed(self._nodes(parts, line)))

    def _nodes(self, values: list[Value], line: int) -> list[Node]:
        """A function among the arguments is called on the others, for what else it reads."""
        tables = (
            self.frame(one, line) if isinstance(one, Document) or (isinstance(one, Navigation) and one.parts) else one
            for one in values
        )
        nodes = [node_of(one) for one in tables]
        others: list[Value] = [Scalar(computed(nodes))] * 3
        return [*nodes, *(node_of(one.call(others)) for one in values if isinstance(one, Function) and not one.name)]

    def _library(self, name: str, arguments: list[Value], term: Term, where: _Where) -> Value:
        origin = self._origin(term, where)
        call = Call(
            name,
            arguments,
            origin._replace(text=self._shown(term, where)),
            self.publication,
            lambda value: self.frame(value, origin.line),
        )
        if name in _LIBRARY:
            return _LIBRARY[name](call)
        if name in _UNCHANGING and arguments and (not isinstance(arguments[0], Scalar) or arguments[0].text):
            return arguments[0]
        if _PLAIN.fullmatch(name):
            return built(name, arguments) or Scalar(computed(self._nodes(arguments, origin.line)))
        address = address_in(call)
        read: list[Value] = [Scalar(leaf(self.publication.file(address).name, OPAQUE))] if address else []
        return self._untraced(f"the function {name} is not known", [*arguments, *read], term, where)

    def _untraced(self, cause: str, values: list[Value], term: Term, where: _Where) -> Frame:
        origin = self._origin(term, where)
        self.publication.partial(origin.line, f"{origin.scope}: {cause}, so it is traced by dataset only.")
        inputs = [node for node in self._nodes(values, origin.line) if has_sources(node)]
        return unknown_frame(inputs, origin._replace(text=self._shown(term, where) if inputs else cause))

    def _origin(self, term: Term, where: _Where) -> Origin:
        scope = f"{where.query.scope}, {where.step}" if where.step else where.query.scope
        below = where.query.text.count("\n", 0, term.start) if where.query.spans_lines else 0
        return Origin(EXPRESSION, "", where.query.line + below, scope)

    def _shown(self, term: Term, where: _Where) -> str:
        """Where a step reaches out, any string in it could be a key."""
        text = where.parser.shown(term)
        is_known = term.kind != "call" or term.parts[0].text in _LIBRARY or term.parts[0].text.startswith("Table.")
        if _REACHES_OUT.search(text) or not is_known:
            text = re.sub(r'(#?)"(?:[^"]|"")*+"', lambda found: found[0] if found[1] else f'"{MASK}"', text)
        return text if len(text) <= _SHOWN else f"{text[:_SHOWN]}..."


def _given(value: Value) -> Callable[[], Value]:
    return lambda: value


def _once(name: str, work: Callable[[], Value]) -> Callable[[], Value]:
    state: list[Value | None] = []

    def value() -> Value:
        if not state:
            state.append(None)
            try:
                state[0] = work()
            except (InputError, RecursionError):
                state.clear()
                raise
        if state[0] is None:
            raise InputError(f'"{name}" is defined by itself.')
        return state[0]

    return value
