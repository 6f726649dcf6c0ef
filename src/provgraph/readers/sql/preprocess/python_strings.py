"""Evaluates Python's string expressions. A part that is not known becomes a variable, `${name}`."""

import ast
import re
from collections.abc import Iterator, Mapping

from provgraph.readers.sql.preprocess.lines import MAX_PASSAGE, MappedText, all_at, flowed, joined

_KEEP_TEXT = {"strip", "lstrip", "rstrip", "dedent", "cleandoc", "text", "SQL", "Template", "str"}
_FORMAT_FIELD = re.compile(r"\{\{|\}\}|\{([\w.\[\]]*)(?:[!:][^{}]*)?\}")
_PERCENT_FIELD = re.compile(r"%%|%(?:\((\w+)\))?[-0-9.]*[sdif]")
_TEMPLATE_FIELD = re.compile(r"\$\$|\$\{?(\w+)\}?")
_PIECE = re.compile(r"\w+|\n|[^\w\n]+")


class Strings:
    def __init__(self, source: list[str]) -> None:
        self.values: dict[str, MappedText] = {}  # the names whose value is known here
        self._source = source

    def evaluate(self, node: ast.expr) -> MappedText | None:
        """Return the value of an expression, or None unless it is known to be a string."""
        if isinstance(node, ast.Constant):
            return _Locator(self._source, node).located(node.value) if isinstance(node.value, str) else None
        if isinstance(node, ast.Name | ast.Attribute):
            return self.values.get(ast.unparse(node))
        if isinstance(node, ast.JoinedStr):
            return flowed(self._formatted(node))
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
            return self._sum(node)
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mod) and (template := self.evaluate(node.left)):
            return self._filled(template, _PERCENT_FIELD, _percent_arguments(node.right))
        return self._called(node) if isinstance(node, ast.Call) else None

    def _formatted(self, node: ast.JoinedStr) -> Iterator[MappedText]:
        locator = _Locator(self._source, node)
        for part in node.values:
            if isinstance(part, ast.FormattedValue):
                yield self._inserted(part.value, locator.line)
            elif isinstance(part, ast.Constant):
                yield locator.located(str(part.value))

    def _sum(self, node: ast.expr) -> MappedText | None:
        terms = []
        while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
            terms.append(node.right)
            node = node.left
        known = [(term, self.evaluate(term)) for term in (node, *reversed(terms))]
        if not any(value for _, value in known):
            return None
        return flowed(
            value if value and " " in value.text else self._inserted(term, term.lineno) for term, value in known
        )

    def _called(self, node: ast.Call) -> MappedText | None:
        """Return the result of a string method such as `format`, `replace` or `join`, or None."""
        name = node.func.attr if isinstance(node.func, ast.Attribute) else getattr(node.func, "id", "")
        owner = self.evaluate(node.func.value) if isinstance(node.func, ast.Attribute) else None
        if name in _KEEP_TEXT:
            return owner or (self.evaluate(node.args[0]) if len(node.args) == 1 else None)
        if owner is None:
            return None
        arguments = {
            str(place): argument for place, argument in enumerate(node.args) if not isinstance(argument, ast.Starred)
        }
        arguments |= {argument.arg: argument.value for argument in node.keywords if argument.arg}
        if name == "format":
            return self._filled(owner, _FORMAT_FIELD, arguments)
        if name in ("substitute", "safe_substitute"):
            return self._filled(owner, _TEMPLATE_FIELD, arguments)
        if name == "replace" and len(node.args) == 2 and (old := self.evaluate(node.args[0])) and old.text:
            return self._filled(owner, re.compile(f"{re.escape(old.text)}(?P<all>)"), {"all": node.args[1]})
        if name == "join" and node.args and isinstance(node.args[0], ast.List | ast.Tuple):
            items = [self.evaluate(item) or self._inserted(item, item.lineno) for item in node.args[0].elts]
            return flowed([part for item in items for part in (all_at(owner.text, item.lines[0]), item)][1:])
        return None

    def _filled(self, template: MappedText, field: re.Pattern[str], arguments: Mapping[str, ast.expr]) -> MappedText:
        """Return a template with its fields replaced by the arguments."""
        parts, position, row, count = [], 0, 0, 0
        for match in field.finditer(template.text):
            kept = template.text[position : match.start()]
            parts.append(MappedText(kept, template.lines[row : row + kept.count("\n") + 1]))
            position, row = match.end(), row + kept.count("\n")
            line, key = template.lines[row], match.lastgroup or match[1]
            row += match.group().count("\n")
            if match.group() in ("{{", "}}", "%%", "$$") and not match.lastgroup:
                parts.append(all_at(match.group()[0], line))
                continue
            if not key:
                key, count = str(count), count + 1
            parts.append(self._inserted(arguments[key], line) if key in arguments else all_at(f"${{{key}}}", line))
        return joined([*parts, MappedText(template.text[position:], template.lines[row:])], MAX_PASSAGE)

    def _inserted(self, node: ast.expr, line: int) -> MappedText:
        """Return the text that an expression inserts.

        A passage maps to where it is written, and a name to where it is used.
        """
        if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("Identifier") and len(node.args) == 1:
            node = node.args[0]
        if (value := self.evaluate(node)) is not None:
            return value if len(value.text.split(maxsplit=1)) > 1 else all_at(value.text, line)
        if isinstance(node, ast.Constant):
            return all_at(str(node.value), line)
        name = re.sub(r"[^\w.]+", "_", ast.unparse(node)).strip("_.")[:100]
        return all_at(f"${{{name or 'value'}}}", line)


def _percent_arguments(node: ast.expr) -> dict[str, ast.expr]:
    if isinstance(node, ast.Dict):
        pairs = zip(node.keys, node.values, strict=True)
        return {str(key.value): value for key, value in pairs if isinstance(key, ast.Constant)}
    return {str(place): argument for place, argument in enumerate(node.elts if isinstance(node, ast.Tuple) else [node])}


class _Locator:
    """Follows a literal's words through its source, as escapes and adjacent literals hide its lines."""

    def __init__(self, source: list[str], node: ast.expr) -> None:
        self.line = node.lineno
        self._source = source
        self._last = node.end_lineno or node.lineno
        self._column = len(source[node.lineno - 1].encode()[: node.col_offset].decode())

    def located(self, value: str) -> MappedText:
        value = value.encode(errors="replace").decode().replace("\r", " ")
        if self.line == self._last:
            return all_at(value, self.line)
        parts = []
        for piece in _PIECE.findall(value):
            if piece[0].isalnum() or piece[0] == "_":
                self._find(piece)
            parts.append(all_at(piece, self.line))
        return flowed(parts) if parts else all_at("", self.line)

    def _find(self, word: str) -> None:
        for line in range(self.line, self._last + 1):
            column = self._source[line - 1].find(word, self._column if line == self.line else 0)
            if column >= 0:
                self.line, self._column = line, column + len(word)
                return
