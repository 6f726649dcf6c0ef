"""A test moves no data, but it breaks when what it names is gone. So all that it names becomes a reference."""

import re
from collections.abc import Iterator
from dataclasses import replace

from provgraph.model.lineage import Definition, Problem, Process, Reading, Reference
from provgraph.model.names import Dataset, Name
from provgraph.readers.files.json import Object, object_at, texts_at
from provgraph.readers.merge_readings import with_problems
from provgraph.readers.projects.dbt.compiler import Compiler
from provgraph.readers.projects.dbt.nodes import DbtNode, refs_in
from provgraph.readers.projects.jinja.branches import union_of
from provgraph.readers.projects.jinja.macro_calls import filled
from provgraph.readers.sql.preprocess.lines import Text, all_at

OPERATION = "dbt test"

# The arguments, of dbt's tests and of the usual packages', that hold columns or expressions of them.
_COLUMNS = re.compile(
    r"column_name|field|(?!quote|exclude)\w*columns|column_[ab]|column_list|\w+_column|(?:group|partition)_by"
)
_EXPRESSIONS = re.compile(r"expression|where|\w*condition")
_WORD = re.compile(r"""'[^']*'|\{\{.*?\}\}|(["`][^"`]+["`]|[^\W\d]\w*)\b(?!\s*\()""")


def data_test_reading(compiler: Compiler, node: DbtNode) -> Reading:
    return _generic(compiler, node) if node.fields.get("test_metadata") else _singular(compiler, node)


def _generic(compiler: Compiler, node: DbtNode) -> Reading:
    arguments = object_at(node.fields, "test_metadata", "kwargs") | {"where": node.text("config", "where")}
    parents = [compiler.nodes[key] for key in node.parents if key in compiler.nodes]

    def named(*keys: str) -> DbtNode | None:
        refs = refs_in(" ".join(text for key in keys for text in texts_at(arguments, key)))
        return compiler.index.find(refs[0], node.package) if refs else None

    subject = compiler.nodes.get(node.text("attached_node")) or named("model") or next(iter(parents), None)
    other = named("to", "compare_model")
    datasets, problems = [], []
    facts: list[Definition] = []
    for table in (
        one for one in {one.id: one for one in (*filter(None, [subject]), *parents)}.values() if one.has_table
    ):
        dataset = compiler.relations.dataset(table)
        shape = compiler.relations.shape(dataset.name)
        known = {column.name.lower(): column for column in shape.columns}
        columns = []
        for text, is_sure in _named(arguments, table is subject, table is other, other is not None):
            if column := known.get(text.strip('"`').lower()):
                columns.append(column._replace(type=""))
            elif is_sure and shape.complete:
                message = f'"{text}" is not a column of {dataset.label}, but the test {node.name} names it.'
                problems.append(Problem(node.line, message, status="missing-metadata"))
            elif is_sure:
                columns.append(compiler.relations.column(text))
                # Like any query, it proves that the table has the column, which may have come through a `*`.
                query = all_at(f"SELECT {text} FROM {table.text('relation_name')}", node.line)
                facts += _facts(compiler.read(query, "CREATE VIEW pg_query AS "))
        datasets.append(replace(dataset, columns=tuple(dict.fromkeys(columns))))
    return with_problems(replace(_references(node, datasets, {}), definitions=tuple(facts)), problems)


def _facts(reading: Reading) -> list[Definition]:
    return [one for one in reading.definitions if one.dataset.kind == "fact"]


def _named(arguments: Object, is_subject: bool, is_other: bool, has_other: bool) -> Iterator[tuple[str, bool]]:
    """The words that may be columns of one of the test's tables, and whether each must be one."""
    for key in arguments:
        of_other = has_other and key in ("field", "to_condition", "compare_row_condition", "compare_expression")
        if (is_other if of_other else is_subject) and (_COLUMNS.fullmatch(key.lower()) or _EXPRESSIONS.fullmatch(key)):
            for text in texts_at(arguments, key):
                if _COLUMNS.fullmatch(key.lower()) and re.fullmatch(r'[^\W\d]\w*|"[^"]+"|`[^`]+`', text):
                    yield text, True
                else:
                    yield from ((word, False) for word in _WORD.findall(text) if word)


def _singular(compiler: Compiler, node: DbtNode) -> Reading:
    renderings = compiler.compiled(node).renderings

    def read(text: Text) -> Reading:
        sql = filled(text, renderings.calls, compiler.rules, in_dbt=True)
        return sql.reported(compiler.read(sql.text, "CREATE VIEW pg_query AS "))

    reading = union_of(renderings, read)
    lines: dict[Name, int] = {}
    for process in reading.processes:
        lines |= dict(process.references)
        lines |= {link.source: process.steps[link.steps[0]].line for link in process.links if link.steps}
    inputs = reading.inputs()
    datasets = [replace(one, type="dataset") for one in reading.datasets if one.name in inputs]
    datasets = [
        replace(one, columns=tuple(c for c in one.columns if one.name.child(c.key) in lines)) for one in datasets
    ]
    parents = (compiler.nodes[key] for key in node.parents if key in compiler.nodes)
    datasets += (
        table for one in parents if one.has_table and (table := compiler.relations.dataset(one)).name not in inputs
    )
    # Which columns a `*` returns is of no matter to a test.
    return with_problems(
        _references(node, datasets, lines), [one for one in reading.problems if "*" not in one.message]
    )


def _references(node: DbtNode, datasets: list[Dataset], lines: dict[Name, int]) -> Reading:
    names = (name for one in datasets for name in [one.name.child(c.key) for c in one.columns] or [one.name])
    references = tuple(Reference(name, lines.get(name, node.line)) for name in names)
    process = Process(OPERATION, node.line, references=references, routine=node.name)
    return Reading("success", datasets=tuple(datasets), processes=(process,) if references else ())
