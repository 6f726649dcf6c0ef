"""Reads dbt's data tests. A test moves no data, but breaks if a column that it names is gone, so it has references."""

import re
from collections.abc import Iterator
from dataclasses import replace

from provgraph.model.lineage import Definition, Problem, Process, Reading, Reference
from provgraph.model.names import Dataset, Name
from provgraph.readers.files.json import Object, object_at, texts_at
from provgraph.readers.merge_readings import with_problems
from provgraph.readers.projects.dbt.compiler import QUERY_AS_VIEW, Compiler
from provgraph.readers.projects.dbt.nodes import DbtNode, refs_in
from provgraph.readers.projects.jinja.branches import read_all_branches
from provgraph.readers.projects.jinja.macro_calls import fill_unknown_macros
from provgraph.readers.sql import lexer
from provgraph.readers.sql.preprocess.lines import MappedText, all_at

OPERATION = "dbt test"

# The arguments, of dbt's tests and of the usual packages', that hold columns or expressions of them.
_COLUMNS = re.compile(
    r"column_name|field|(?!quote|exclude)\w*columns|column_[ab]|column_list|\w+_column|(?:group|partition)_by"
)
_EXPRESSIONS = re.compile(r"expression|where|\w*condition")
_WORD = re.compile(rf"""{lexer.STRING}|\{{\{{.*?\}}\}}|(["`][^"`]+["`]|[^\W\d]\w*)\b(?!\s*\()""")


def data_test_reading(compiler: Compiler, node: DbtNode) -> Reading:
    """Return the references of a generic or a singular test."""
    return _generic_test(compiler, node) if node.fields.get("test_metadata") else _singular_test(compiler, node)


def _generic_test(compiler: Compiler, node: DbtNode) -> Reading:
    """Read a generic test from its arguments, without rendering it."""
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
        table_node
        for table_node in {parent.id: parent for parent in (*filter(None, [subject]), *parents)}.values()
        if table_node.has_table
    ):
        dataset = compiler.relations.dataset(table)
        shape = compiler.relations.shape(dataset.name)
        known = {column.name.lower(): column for column in shape.columns}
        columns = []
        for text, is_required in _column_candidates(arguments, table is subject, table is other, other is not None):
            if column := known.get(text.strip('"`').lower()):
                columns.append(column._replace(type=""))
            elif is_required and shape.complete:
                message = f'"{text}" is not a column of {dataset.label}, but the test {node.name} names it.'
                problems.append(Problem(node.line, message, status="missing-metadata"))
            elif is_required:
                columns.append(compiler.relations.column(text))
                # Like any query, it proves that the table has the column, which may have come through a `*`.
                query = all_at(f"SELECT {text} FROM {table.text('relation_name')}", node.line)
                facts += _facts(compiler.read(query, QUERY_AS_VIEW))
        datasets.append(replace(dataset, columns=tuple(dict.fromkeys(columns))))
    return with_problems(replace(_references(node, datasets, {}), definitions=tuple(facts)), problems)


def _facts(reading: Reading) -> list[Definition]:
    return [definition for definition in reading.definitions if definition.dataset.kind == "fact"]


def _column_candidates(
    arguments: Object, is_subject: bool, is_other: bool, has_other: bool
) -> Iterator[tuple[str, bool]]:
    """Yield the words in a test's arguments that may be columns of one table, each with whether it must be one."""
    for key in arguments:
        of_other = has_other and key in ("field", "to_condition", "compare_row_condition", "compare_expression")
        if (is_other if of_other else is_subject) and (_COLUMNS.fullmatch(key.lower()) or _EXPRESSIONS.fullmatch(key)):
            for text in texts_at(arguments, key):
                if _COLUMNS.fullmatch(key.lower()) and re.fullmatch(
                    rf"[^\W\d]\w*|{lexer.DOUBLE_QUOTED}|{lexer.BACKTICKED}", text
                ):
                    yield text, True
                else:
                    yield from ((word, False) for word in _WORD.findall(text) if word)


def _singular_test(compiler: Compiler, node: DbtNode) -> Reading:
    """Read a singular test, whose query's columns all become references."""
    renderings = compiler.compiled(node).renderings

    def read(text: MappedText) -> Reading:
        sql = fill_unknown_macros(text, renderings.calls, compiler.rules, in_dbt=True)
        return sql.reported(compiler.read(sql.text, QUERY_AS_VIEW))

    reading = read_all_branches(renderings, read)
    lines: dict[Name, int] = {}
    for process in reading.processes:
        lines |= dict(process.references)
        lines |= {edge.source: process.steps[edge.steps[0]].line for edge in process.edges if edge.steps}
    inputs = reading.inputs()
    datasets = [replace(dataset, type="dataset") for dataset in reading.datasets if dataset.name in inputs]
    datasets = [
        replace(dataset, columns=tuple(c for c in dataset.columns if dataset.name.child(c.key) in lines))
        for dataset in datasets
    ]
    parents = (compiler.nodes[key] for key in node.parents if key in compiler.nodes)
    datasets += (
        table
        for parent in parents
        if parent.has_table and (table := compiler.relations.dataset(parent)).name not in inputs
    )
    # Which columns a `*` returns does not matter to a test.
    return with_problems(
        _references(node, datasets, lines), [problem for problem in reading.problems if "*" not in problem.message]
    )


def _references(node: DbtNode, datasets: list[Dataset], lines: dict[Name, int]) -> Reading:
    """Return a reading that references the datasets' columns, or a whole dataset if it has none."""
    names = (
        name for dataset in datasets for name in [dataset.name.child(c.key) for c in dataset.columns] or [dataset.name]
    )
    references = tuple(Reference(name, lines.get(name, node.line)) for name in names)
    process = Process(OPERATION, node.line, references=references, routine=node.name)
    return Reading("success", datasets=tuple(datasets), processes=(process,) if references else ())
