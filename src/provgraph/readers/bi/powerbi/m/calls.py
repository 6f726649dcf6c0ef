"""One call of a library function, with helpers for the code that traces it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from provgraph.model.errors import InputError
from provgraph.readers.bi.powerbi.m.values import Document, Frame, Function, Navigation, Scalar, Value, node_of
from provgraph.readers.bi.publication import Publication
from provgraph.readers.flow.nodes import EXPRESSION, Node, Origin, computed, condition


@dataclass(frozen=True, slots=True)
class LibraryCall:
    name: str
    arguments: list[Value]
    origin: Origin  # its text is that of the whole call
    publication: Publication
    as_frame: Callable[[Value], Frame]

    def argument(self, position: int) -> Value | None:
        """Return an argument, or None if it is left out or null."""
        value = self.arguments[position] if position < len(self.arguments) else None
        is_null = (
            isinstance(value, Scalar)
            and value.text is None
            and not (value.node.data or value.node.control or value.node.source)
        )
        return None if is_null else value

    def table(self, position: int = 0) -> Frame:
        value = self.argument(position)
        if value is None:
            raise InputError("it is given no table")
        return self.as_frame(value)

    def applied(self, function: Value | None, *arguments: Value) -> Value:
        if isinstance(function, Scalar):  # what a splitter or a combiner gives
            return Scalar(computed(map(node_of, (function, *arguments))))
        if not isinstance(function, Function):
            raise InputError("it is given no function")
        return function.call(list(arguments))

    def computed_column(self, name: str, data: Iterable[Node], control: Iterable[Node] = ()) -> Scalar:
        return Scalar(computed(data, control, self.origin._replace(role=EXPRESSION, name=name)))

    def named(self, name: str, value: Value) -> Scalar | Frame:
        """Return the value unchanged, with a step that shows where it gets its name."""
        if isinstance(value, Frame | Navigation | Document):
            return self.as_frame(value)
        return Scalar(Node([node_of(value)], origin=self.origin._replace(role=EXPRESSION, name=name)))

    def condition(self, role: str, inputs: Iterable[Node]) -> Node:
        return condition(inputs, self.origin._replace(role=role))
