"""Compiles a template so that it works with unknown values, and so that its output can be mapped back to its lines."""

import re
from functools import lru_cache

from jinja2 import Template, nodes
from jinja2.visitor import NodeTransformer

from provgraph.readers.projects.jinja.environment import ENVIRONMENT
from provgraph.readers.sql.preprocess.lines import MappedText, all_at, joined, starting_at

MAX_OUTPUT = 2**24  # characters
# No file that is read as text holds a NUL. `t` starts the template's own text, and `v` a value.
_MARK = re.compile(r"\0([tv])(\d{1,9})\0")
# A constant array of PostgreSQL, such as '{{1,2},{3,4}}'.
_ARRAY = re.compile(r"""(?<=')\{\{(?=[\w\s".-]*(?:,[\w\s".-]*)+\}|[\w\s".-]*\}\s*,|\{)""")
_SNAPSHOT = re.compile(r"\{%[-+]?\s*(?:snapshot\s+\w+|endsnapshot)\s*[-+]?%\}")
_CAPTURING = (nodes.Macro, nodes.AssignBlock, nodes.CallBlock, nodes.FilterBlock)


@lru_cache(maxsize=4000)
def compiled(source: str, marked: bool = False) -> Template:
    """Compile a template. With `marked`, its output has line markers for `with_lines`."""
    source = _SNAPSHOT.sub(lambda tag: "\n" * tag[0].count("\n"), _ARRAY.sub('{{ "{{" }}', source))
    tree = ENVIRONMENT.parse(source)
    _UnknownSupport().visit(tree)
    if marked:
        _mark(tree)
    tree.set_environment(ENVIRONMENT)
    return ENVIRONMENT.from_string(tree)


def _filtered(value: nodes.Expr, name: str, *arguments: nodes.Expr) -> nodes.Filter:
    return nodes.Filter(value, name, list(arguments), [], None, None, lineno=value.lineno)


class _UnknownSupport(NodeTransformer):
    """Rewrites comparisons, slices, unpacking and missing filters as filters that accept unknown values.

    Python does not let an object decide `x in [1, 2]`, or know how many names it is unpacked into.
    """

    def visit(self, node: nodes.Node) -> nodes.Node:
        self.generic_visit(node)
        if isinstance(node, nodes.Compare) and len(node.ops) == 1:
            return _filtered(node.expr, "pg_compare", nodes.Const(node.ops[0].op), node.ops[0].expr)
        if isinstance(node, nodes.Getitem) and isinstance(bounds := node.arg, nodes.Slice):
            ends = (end or nodes.Const(None) for end in (bounds.start, bounds.stop, bounds.step))
            return _filtered(node.node, "pg_slice", *ends)
        if isinstance(node, nodes.For) and isinstance(node.target, nodes.Tuple):
            node.iter = _filtered(node.iter, "pg_rows", nodes.Const(len(node.target.items)))  # type: ignore[arg-type]
        elif isinstance(node, nodes.Assign) and isinstance(node.target, nodes.Tuple):
            node.node = _filtered(node.node, "pg_row", nodes.Const(len(node.target.items)))  # type: ignore[arg-type]
        elif isinstance(node, nodes.Filter) and node.name not in ENVIRONMENT.filters:
            node.name, node.args = "pg_filter", [nodes.Const(node.name), *node.args]
        elif isinstance(node, nodes.Test) and node.name not in ENVIRONMENT.tests:
            node.name, node.args = "pg_test", [nodes.Const(node.name), *node.args]
        elif isinstance(node, nodes.Import | nodes.FromImport | nodes.Include):
            node.with_context = True  # which holds the scope
        return node


def _mark(node: nodes.Node) -> None:
    """Insert a line marker before each output.

    Captured text gets none, as the template may trim, split or compare it.
    """
    for field in ("body", "elif_", "else_"):
        body: list[nodes.Node] = []
        for child in getattr(node, field, ()):
            if isinstance(child, nodes.Output):
                child.nodes = [part for value in child.nodes for part in (_mark_of(value), value)]
            elif isinstance(child, (*_CAPTURING, nodes.Include)):
                body.append(nodes.Output([_mark_of(child)], lineno=child.lineno))
            else:
                _mark(child)
            body.append(child)
        if body:
            setattr(node, field, body)


def _mark_of(node: nodes.Node) -> nodes.TemplateData:
    kind = "t" if isinstance(node, nodes.TemplateData) else "v"
    return nodes.TemplateData(f"\0{kind}{node.lineno}\0", lineno=node.lineno)


def last_line(output: str) -> int:
    """Return the highest template line that marked output comes from."""
    return max((int(mark[2]) for mark in _MARK.finditer(output)), default=1)


def with_lines(output: str, source: str) -> MappedText:
    """Remove the markers from output, and map each of its lines to a line of the template.

    A value maps to its tag, except for lines that occur verbatim in the file, as those of a `set` block or a macro do.
    """
    first, *parts = _MARK.split(output)
    pieces = [all_at(first, 1)]
    line_numbers = _line_numbers(source)
    for kind, line, text in zip(parts[::3], map(int, parts[1::3]), parts[2::3], strict=True):
        text = text.replace("\0", "")
        if kind == "t" or "\n" not in text:
            pieces.append(starting_at(text, line))
        else:
            pieces.append(
                MappedText(text, [line_numbers.get(text_line.strip()) or line for text_line in text.split("\n")])
            )
    return joined(pieces, MAX_OUTPUT)


@lru_cache(maxsize=8)
def _line_numbers(source: str) -> dict[str, int]:
    """Return the line number of each stripped line of the source, or 0 if it occurs more than once."""
    line_numbers = {"": 0}
    for number, line in enumerate(map(str.strip, source.split("\n")), 1):
        line_numbers[line] = 0 if line in line_numbers else number
    return line_numbers
