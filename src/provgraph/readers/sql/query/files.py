"""Reads a FROM item that is a file, several files or a stage."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from sqlglot import exp

from provgraph.model.errors import InputError
from provgraph.model.names import Column
from provgraph.readers.flow.nodes import Field, Node, Relation
from provgraph.readers.sql.lexer import Piece
from provgraph.readers.sql.parse.words import words_of
from provgraph.readers.sql.query import setops
from provgraph.readers.sql.query.column_names import function_name
from provgraph.readers.sql.query.context import Context
from provgraph.readers.sql.query.scopes import Scope
from provgraph.readers.sql.table_state import Table

_READERS = re.compile(
    r"read_(?:csv|parquet|(?:nd)?json|text|blob|xlsx|files|avro)\w*|(?:parquet|delta|iceberg)_scan|st_read|cloud_files"
    r"|(?:s3|gcs|hdfs|file|url|deltalake|iceberg)(?:cluster)?"
)
_READERS_COLUMNS = (
    "_rescued_data",
    "filename",
    "_file",
    "_path",
)  # columns that such a function may add to the declared ones
_SPARK_FORMATS = {"parquet", "csv", "json", "orc", "avro", "text", "delta", "binaryfile"}
_LOOKS_LIKE_A_FILE = re.compile(r"/|\.(?:[ct]sv|parquet|(?:nd)?jsonl?|xlsx|txt|gz|zst)\Z", re.IGNORECASE)


def read(syntax: exp.Expr, scope: Scope) -> Relation | None:
    """Return the rows of a FROM item that is a file, several files or a stage, or None for any other item."""
    tables = scope.context.tables
    uris = _uris(syntax, scope) if isinstance(syntax, exp.Table) else []
    files = [tables.file(uri) for uri in uris]
    if not files:
        return None
    columns = _declared_columns(syntax.this, scope) if isinstance(syntax.this, exp.Func) else []
    if isinstance(
        syntax.this, exp.Func | exp.DirectoryStage
    ):  # steps show the tree, and the other arguments may be credentials
        literals = [exp.Literal.string(file.label) for file in files]
        syntax.set(
            "this",
            exp.Anonymous(
                this=function_name(syntax.this) if isinstance(syntax.this, exp.Func) else "DIRECTORY",
                expressions=literals,
            ),
        )
    elif len(files) == 1:
        syntax.this.set("this", files[0].label)
    return rows_of(files, columns, scope.context)


def rows_of(files: Sequence[Table], columns: Sequence[Column], context: Context) -> Relation:
    """Return the rows of files, with the columns that the statement declares for them, if it does."""
    relations = [context.tables.relation(file) for file in files]
    if columns:
        added = [Field(context.rules.word(name), Node()) for name in _READERS_COLUMNS]
        relations = [
            Relation(
                [Field(column, file.column(column)) for column in columns], whole.rows, whole.counted, unlisted=added
            )
            for file, whole in zip(files, relations, strict=True)
        ]
    return setops.alike(relations)


def _declared_columns(call: exp.Expr, scope: Scope) -> list[Column]:
    """Return the columns of `schema => 'a INT'`, `columns = {'a': 'INT'}`, or ClickHouse's structure."""
    rules = scope.context.rules
    for option, value in _options(call):
        if option == "columns" and isinstance(value, exp.Struct):
            return [rules.word(pair.this.name) for pair in value.expressions if isinstance(pair, exp.PropertyEQ)]
        strings = value.expressions if isinstance(value, exp.Concat) else [value]  # `"""a"""` is three of them
        is_schema = option in ("schema", "structure") or (not option and rules.positional_file_schema)
        if is_schema and all(part.is_string for part in strings):
            with suppress(InputError):
                items = list(words_of(Piece("".join(part.name for part in strings), 1, 0), rules).split())
                types = rules.parser.parser_class.TYPE_TOKENS
                if items and all(any(token.token_type in types for token in item.tokens[1:3]) for item in items):
                    return [rules.column(item.identifier()) for item in items]
    return []


def _options(call: exp.Expr) -> Iterator[tuple[str, exp.Expr]]:
    """Yield each argument after the first, with its name if it has one."""
    for argument in list(call.iter_expressions())[1:]:
        if isinstance(argument, exp.Kwarg | exp.EQ | exp.PropertyEQ):
            yield argument.this.name.lower(), argument.expression
        elif isinstance(argument, exp.VarMap):
            names = (key.name.lower() for key in argument.args["keys"].expressions)
            yield from zip(names, argument.args["values"].expressions, strict=False)
        else:
            yield "", argument


def _uris(table: exp.Table, scope: Scope) -> list[str]:
    """Return the addresses of the files that a FROM item reads, if they are constants."""
    rules, this = scope.context.rules, table.this
    if isinstance(this, exp.DirectoryStage):  # the list of a stage's files
        return [this.name]
    if isinstance(this, exp.Func):
        name = function_name(this)
        first = next(islice(this.iter_expressions(), name.endswith("cluster"), None), None)
        if first is None or not _READERS.fullmatch(name):
            return []
        listed = first.expressions if isinstance(first, exp.Array) else [first]
        return [part.name for part in listed] if all(part.is_string for part in listed) else []
    if rules.stages:
        return [table.name] if isinstance(this, exp.Var | exp.Literal) and table.name.startswith("@") else []
    if rules.format_qualifies_path and table.db.lower() in _SPARK_FORMATS:
        return [table.name] if "/" in table.name else []
    quoted = isinstance(this, exp.Literal) or (isinstance(this, exp.Identifier) and this.quoted)
    plain = rules.quoted_paths and quoted and not table.db
    return [table.name] if plain and _LOOKS_LIKE_A_FILE.search(table.name) else []
