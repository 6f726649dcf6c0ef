"""Finds the SQL in a Python program, by working out the strings that are made of constants. Nothing is run."""

import ast
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence

from provgraph.model.errors import InputError
from provgraph.model.lineage import Problem
from provgraph.readers.sql.preprocess.embedded import Extract, looks_like_sql, with_bind_variables
from provgraph.readers.sql.preprocess.lines import Text, all_at, edited, joined
from provgraph.readers.sql.preprocess.python_frames import frame_names, untraced_writes
from provgraph.readers.sql.preprocess.python_strings import Strings
from provgraph.readers.sql.preprocess.standins import MORE_COLUMNS

_RUNS = re.compile(r"execute(?:many|script)?|exec_driver_sql|sql|read_sql_query")
_PRINTS = re.compile(r"print|debug|info|warn|warning|error|exception|critical|log|echo|compile|startswith|add_argument")
_FROM = re.compile(
    r"'[^']*'|\b(?:from|join)\s+(?P<name>\w+)\b(?![.(])(?=(?P<alias>\s+(?!(?:where|join|left|right|full|inner|cross|on"
    r"|using|group|order|having|qualify|limit|union|except|intersect|select|window|natural|asof)\b)\w)?)",
    re.IGNORECASE,
)
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


def extract(text: str) -> Extract:
    try:
        with warnings.catch_warnings(action="ignore"):  # of the program's own escapes
            tree = ast.parse(text)
        program = _Program(text.split("\n"), tree)
        program.block(tree.body)
        return program.finished()
    except SyntaxError as error:
        raise InputError(f"this is not valid Python: {error.msg}.", error.lineno or 1, error.text or "") from None
    except (RecursionError, MemoryError):
        raise InputError("the Python is nested too deeply to read.") from None


class _Program:
    def __init__(self, source: list[str], tree: ast.Module) -> None:
        self._source = source
        self._assignments = Counter(_assigned_attributes(tree))
        self._attributes: dict[str, Text] = {}  # those that are assigned in one place only, as `self.name`
        self._strings = Strings(source)
        self._found = Extract()
        self._unused: dict[int, Text] = {}  # SQL that was assigned, and that nothing has taken, by its identity
        self._traced: set[str] = set()  # names whose SQL is found elsewhere: parameters, and those set in branches
        self._frames = frame_names(tree)
        self._found.problems += untraced_writes(tree, source)
        self._functions: list[ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda] = []

    def finished(self) -> Extract:
        """Functions come last, as they see the module's constants wherever those stand."""
        module = self._strings.values
        while self._functions:
            function = self._functions.pop(0)
            parameters = {node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg)}
            self._strings.values = {name: value for name, value in module.items() if name not in parameters}
            self._strings.values |= self._attributes
            self._traced |= parameters
            self.block([function.body] if isinstance(function, ast.Lambda) else function.body)
        passages = [*self._found.passages, *self._unused.values()]
        self._found.passages = [with_bind_variables(one) for one in passages]
        return self._found

    def block(self, nodes: Sequence[ast.AST]) -> None:
        for node in nodes:
            self._visit(node)

    def _visit(self, node: ast.AST) -> None:
        if isinstance(node, _FUNCTIONS):
            self._functions.append(node)
        elif isinstance(node, ast.ClassDef):
            self._class(node)
        elif isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign):
            self._assignment(node)
        elif isinstance(node, ast.If | ast.For | ast.AsyncFor | ast.While | ast.Try | ast.Match):
            self._branches(node)
        elif isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            self._strings.values.pop(node.id, None)
        elif isinstance(node, ast.expr):
            self._expression(node)
        elif not isinstance(node, ast.Raise | ast.Assert) and not _is_docstring(node):
            self.block(list(ast.iter_child_nodes(node)))

    def _class(self, node: ast.ClassDef) -> None:
        outer = dict(self._strings.values)
        self.block(node.body)
        own = {name: value for name, value in self._strings.values.items() if value is not outer.get(name)}
        self._strings.values = outer | {f"{node.name}.{name}": value for name, value in own.items()}
        for name, value in own.items():
            self._attribute(name, value)

    def _attribute(self, name: str, value: Text) -> None:
        names = (f"self.{name}", f"cls.{name}")
        if self._assignments[name] == 1:
            self._attributes |= dict.fromkeys(names, value)
        elif looks_like_sql(value.text):
            self._traced.update(names)

    def _branches(self, node: ast.stmt) -> None:
        """Which branch runs is not known, so neither is what it assigns."""
        before = dict(self._strings.values)
        changed: set[str] = set()
        if isinstance(node, ast.For | ast.AsyncFor):
            targets = {one.id for one in ast.walk(node.target) if isinstance(one, ast.Name)}
            before = {name: value for name, value in before.items() if name not in targets}
            held = [one for one in ast.walk(node.iter) if isinstance(one, ast.Name) and one.id in self._traced]
            self._traced |= targets if held or _holds_sql(node.iter) else set()
        for name, child in ast.iter_fields(node):
            children = child if isinstance(child, list) else [child] if isinstance(child, ast.AST) else []
            for branch in [[one] for one in children] if name in ("handlers", "cases") else [children]:
                self._strings.values = dict(before)
                self.block(branch)
                values = self._strings.values
                changed |= {one for one in values.keys() | before.keys() if values.get(one) is not before.get(one)}
        self._strings.values = {name: value for name, value in before.items() if name not in changed}

    def _assignment(self, node: ast.Assign | ast.AnnAssign | ast.AugAssign) -> None:
        if node.value is None:
            return
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        made = (
            ast.copy_location(ast.BinOp(node.target, node.op, node.value), node)
            if isinstance(node, ast.AugAssign)
            else node.value
        )
        value = self._strings.worked_out(made)
        if value is None:
            self._visit(node.value)
        elif looks_like_sql(value.text):
            self._take_parts(made)
            self._unused[id(value)] = value
        for target in targets:
            name = ast.unparse(target)
            if (value and looks_like_sql(value.text)) or _holds_sql(node.value):
                self._traced.add(name)
            for part in ast.walk(target) if isinstance(target, ast.Tuple | ast.List) else [target]:
                self._strings.values.pop(ast.unparse(part), None)
            if value is not None:
                self._strings.values[name] = value
                if name.startswith("self."):
                    self._attribute(name.removeprefix("self."), value)

    def _expression(self, node: ast.expr) -> None:
        if (value := self._strings.worked_out(node)) is not None:
            if looks_like_sql(value.text) and not isinstance(node, ast.Name | ast.Attribute):
                self._add(value, node)
            return
        children = list(ast.iter_child_nodes(node))
        if isinstance(node, ast.Call):
            function = ast.unparse(node.func).rpartition(".")[2]
            if _PRINTS.fullmatch(function):
                children = [one for one in children if isinstance(one, ast.Call) and not self._strings.worked_out(one)]
            elif _RUNS.fullmatch(function) and node.args and self._runs(node.args[0], function):
                children.remove(node.args[0])
        self.block(children)

    def _runs(self, argument: ast.expr, function: str) -> bool:
        """Take what a driver is given, whatever it looks like, or say that it cannot be known."""
        value = self._strings.worked_out(argument)
        if value is not None and not value.text.lstrip().startswith("${"):
            self._add(value if function.startswith(("read", "exec_")) else self._on_frames(value), argument)
            return True
        names = {ast.unparse(one) for one in ast.walk(argument) if isinstance(one, ast.Name | ast.Attribute)}
        if not names & self._traced and not _holds_sql(argument):
            self._found.unknown(argument.lineno, self._source[argument.lineno - 1].strip())
        return False

    def _on_frames(self, sql: Text) -> Text:
        """A data frame is not the table of its name. A temporary table of unknown columns stands for it."""
        edits, created = [], {}
        for found in _FROM.finditer(sql.text):
            name = found["name"] or ""
            if name in self._frames and not re.search(rf"(?i)\b{name}\s+as\s*\(", sql.text):
                line = sql.source_line(sql.text.count("\n", 0, found.start()) + 1)
                message = f"{name} is a data frame here, and what fills its columns is not traced."
                self._found.problems.append(Problem(line, message, self._source[line - 1].strip()))
                created[name] = all_at(f"CREATE TEMPORARY TABLE pg_frame_{name} ({MORE_COLUMNS} int);", sql.lines[0])
                edits.append((*found.span("name"), f"pg_frame_{name}" + ("" if found["alias"] else f" AS {name}")))
        return joined([*created.values(), sql.then(edited(sql.text, edits))])

    def _add(self, value: Text, node: ast.expr) -> None:
        self._take_parts(node)
        self._found.passages.append(value)

    def _take_parts(self, node: ast.expr) -> None:
        """A template, or the start of a statement, is not a statement too."""
        for part in ast.walk(node):
            if isinstance(part, ast.Name | ast.Attribute):
                self._unused.pop(id(self._strings.values.get(ast.unparse(part))), None)


def _assigned_attributes(tree: ast.Module) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            yield node.attr
        elif isinstance(node, ast.ClassDef):
            names = (one for line in node.body if not isinstance(line, _FUNCTIONS) for one in ast.walk(line))
            yield from (one.id for one in names if isinstance(one, ast.Name) and isinstance(one.ctx, ast.Store))


def _is_docstring(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _holds_sql(node: ast.expr) -> bool:
    texts = (one.value for one in ast.walk(node) if isinstance(one, ast.Constant) and isinstance(one.value, str))
    return any(looks_like_sql(f"{text} x") for text in texts)
