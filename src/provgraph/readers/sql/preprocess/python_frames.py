"""Finds where a Python program writes data frames, whose lineage is not traced, and which names hold frames."""

import ast
import re
from collections.abc import Iterator

from provgraph.model.lineage import Problem

_READS = re.compile(
    r"(?:read|scan)_\w+|DataFrame|LazyFrame|from_(?:pandas|dicts?|records|arrow)|(?:fetch_?)?df|to_df|pl"
)
_WRITES = re.compile(
    r"to_(?:sql|gbq|parquet|csv|excel|feather|orc)|write_(?:database|parquet|csv|excel|delta|iceberg|ipc|ndjson|pandas)"
    r"|sink_\w+|saveAsTable|save_as_table|insertInto|writeTo|load_table_from_dataframe"
)
_SPARK_WRITES = ("save", "parquet", "csv", "json", "orc", "jdbc", "start", "toTable")
_REGISTERS = re.compile(r"register|create(?:OrReplace)?(?:Global)?TempView|registerTempTable")


def _calls(tree: ast.AST) -> Iterator[tuple[str, ast.Call]]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute | ast.Name):
            yield node.func.attr if isinstance(node.func, ast.Attribute) else node.func.id, node


def untraced_writes(tree: ast.Module, source: list[str]) -> Iterator[Problem]:
    """Yield a problem for each call that stores a data frame."""
    for name, call in _calls(tree):
        by_spark = name in _SPARK_WRITES and re.search(r"\.write(?:Stream)?\.", ast.unparse(call.func))
        if by_spark or (_WRITES.fullmatch(name) and (call.args or call.keywords)):
            line = call.func.end_lineno or call.lineno
            message = f"{name}() stores a data frame, and what fills its columns is not traced."
            yield Problem(line, message, source[line - 1].strip())


def frame_names(tree: ast.Module) -> set[str]:
    """Return the names by which SQL can read data frames: those registered, and with DuckDB any frame's variable."""
    names = {
        call.args[0].value
        for name, call in _calls(tree)
        if _REGISTERS.fullmatch(name) and call.args and (name != "register" or len(call.args) == 2)
        if isinstance(call.args[0], ast.Constant) and isinstance(call.args[0].value, str)
    }
    imports = (ast.unparse(node) for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom))
    if not any("duckdb" in statement for statement in imports):
        return names
    variables: set[str] = set()
    for node in sorted((one for one in ast.walk(tree) if isinstance(one, ast.Assign)), key=lambda one: one.lineno):
        root = node.value
        while isinstance(root, ast.Call | ast.Attribute | ast.Subscript):
            root = root.func if isinstance(root, ast.Call) else root.value
        derived = isinstance(root, ast.Name) and root.id in variables
        if derived or any(_READS.fullmatch(name) and name != "read_text" for name, _ in _calls(node.value)):
            variables.update(target.id for target in node.targets if isinstance(target, ast.Name))
    return names | variables
