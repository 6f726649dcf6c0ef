"""Reads a file whose dialect is not given, and reports where another plausible dialect would give other edges."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from provgraph.model.lineage import Problem, Process, ProcessEdge, Reading
from provgraph.model.names import Name
from provgraph.model.schemas import UNKNOWN, Catalog, Shape
from provgraph.readers.sql import lexer
from provgraph.readers.sql.dialects import GENERIC
from provgraph.readers.sql.lexer import Piece
from provgraph.readers.sql.parse.detect_dialect import dialect_scores
from provgraph.readers.sql.parse.fragments import fragment_of
from provgraph.readers.sql.statements.processes import with_edges

ReadAs = Callable[[str, str, Catalog], Reading]  # takes a dialect and a text
_Edge = tuple[str, str, str]

_SAMPLE = 50_000  # characters on which other dialects are tried after a syntax error
_LIKELY_DIALECTS = ("postgres", "tsql", "oracle", "mysql", "snowflake", "bigquery", "databricks", "teradata", "sqlite")
_NOT_CODE = re.compile(rf"{lexer.LINE_COMMENT}|{lexer.CLOSED_BLOCK_COMMENT}|'[^'\\]*'", re.DOTALL)
_QUOTED_NAME = re.compile(r'\b(?:from|join|into|table|view|update)\s+"|\."|"\.')
_QUOTED_ALIAS = re.compile(rf"\bas {lexer.DOUBLE_QUOTED}")
# What several dialects accept in different meanings, with a dialect of each meaning. A file without any of these is
# not read a second time.
_AMBIGUOUS = {
    '"': ("postgres", "mysql", "hive", "bigquery", "snowflake"),  # a name, or a string
    r"\\'": ("postgres", "mysql", "snowflake", "redshift", "duckdb"),  # an escape, or the end of a string
    "#": ("mysql", "bigquery", "tsql", "postgres"),  # a comment, a temporary table, or an operator
    "//": ("snowflake", "duckdb"),  # a comment, or a division
    r"/\*": ("postgres", "mysql", "snowflake"),  # a comment in a comment
    r"\[": ("tsql", "postgres"),  # a name, or an array's element
    "->": ("postgres", "spark", "duckdb"),  # a key of a document, or a lambda
    # A keyword, or a name before its alias.
    r"\b(?:from|join) stream \w": ("databricks", "postgres"),
    r"\b(?:unique|binary|normalize|prior) (?!from |as |key |index )[a-z_]": ("oracle", "mysql", "teradata", "postgres"),
    r"\bconvert ?\(": ("tsql", "mysql", "snowflake", "redshift"),  # the type comes first, or last
    r"\bselect (?:(?:(?!\bfrom\b)[^;]){0,2000}?, ?)?\w+ ?=": ("tsql", "postgres"),  # an alias, or a comparison
    r"(?<![.\w])(?:user|uid|rowid|rownum|sysdate|systimestamp|dbtimezone)\b": ("oracle", "postgres", "mysql"),
}
_ON_ALIASES = ("snowflake", "redshift", "duckdb", "postgres")  # all but the last let an item use an earlier one's alias
_SELECT_LIST = re.compile(r"\bselect (.*?)(?:\bfrom\b|;|(?=\bselect )|\Z)")
_PLAIN_NAME = re.compile(r"(?<![.\w])(as )?(\w+)\b(?![.(])")


class _NoCatalog:
    def shape(self, dataset: Name) -> Shape:
        return UNKNOWN


class _DefinitionsOnly:
    """A catalog without inferred facts. Some come from the file being read, and would confirm a misreading."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog

    def shape(self, dataset: Name) -> Shape:
        return UNKNOWN if dataset.kind == "fact" else self.catalog.shape(dataset)


def read_detected(text: str, catalog: Catalog, read_as: ReadAs) -> Reading:
    """Read the text in the dialect that its words point to, or in one that leaves fewer syntax errors."""
    scores = dialect_scores(text)
    dialect = max(scores, key=scores.__getitem__, default=GENERIC)
    reading = read_as(dialect, text, catalog)
    if any(problem.status == "syntax-error" for problem in reading.problems):
        better = _likeliest(dialect, text[:_SAMPLE], read_as)
        other = reading if better == dialect else read_as(better, text, catalog)
        reading = other if _failures(other) < _failures(reading) else reading
    rivals = [rival for rival in _rivals(text, scores) if rival != reading.dialect] if reading.processes else []
    defined = _DefinitionsOnly(catalog)
    chosen = read_as(reading.dialect or dialect, text, defined) if rivals else reading
    for other in (read_as(rival, text, defined) for rival in rivals):
        fits = _failures(other) <= _failures(chosen) and _unknown_names(other) <= _unknown_names(chosen)
        if fits and _edges(other) != _edges(chosen):
            return _disputed(reading, chosen, other, text)
    return reading


def _likeliest(detected: str, sample: str, read_as: ReadAs) -> str:
    """Return the dialect that leaves the fewest errors, and reads no fewer statements. The detected one wins a tie."""
    best, first = detected, read_as(detected, sample, _NoCatalog())
    fewest = _failures(first)
    read = len(first.statements) - fewest
    for dialect in (name for name in _LIKELY_DIALECTS if name != detected):
        trial = read_as(dialect, sample, _NoCatalog()) if fewest else first
        if _failures(trial) < fewest and len(trial.statements) - _failures(trial) >= read:
            best, fewest = dialect, _failures(trial)
    return best


def _failures(reading: Reading) -> int:
    return sum(report.status in ("syntax-error", "other-error") for report in reading.statements)


def _unknown_names(reading: Reading) -> int:
    """Count the names that contradict the DDL. They are evidence against a dialect, but missing DDL is not."""
    return sum(
        " is not a column of " in problem.message or " is not a table or alias " in problem.message
        for problem in reading.problems
    )


def _rivals(text: str, scores: dict[str, float]) -> Iterator[str]:
    """Yield the dialects that fit the text's keywords equally well, and may read some of it differently."""
    tied = {name for name, score in scores.items() if score >= max(scores.values())}
    if len(tied) == 1:
        return
    code = " ".join(_NOT_CODE.sub(" ", text).lower().split())
    if _QUOTED_NAME.search(code):  # then double quotes hold no strings
        code = code.replace('"', "")
    code = _QUOTED_ALIAS.sub("as alias", code)
    names = [name for sign, dialects in _AMBIGUOUS.items() if re.search(sign, code) for name in dialects]
    names += _ON_ALIASES if _reuses_alias(code) else ()
    yield from (name for name in dict.fromkeys(names) if name in tied or not tied)


def _reuses_alias(code: str) -> bool:
    """Return whether a select item names the alias of an earlier one, and no item has shown it to be a column."""
    for items in _SELECT_LIST.findall(code):
        aliases, columns = set(), set()
        for is_alias, name in _PLAIN_NAME.findall(items):
            if name in aliases and not is_alias:
                return True
            if not is_alias:
                columns.add(name)
            elif name not in columns:
                aliases.add(name)
    return False


def _edge(edge: ProcessEdge) -> _Edge:
    """Return an edge in a form that ignores case and generated column names, in which dialects differ."""
    source = ".".join(filter(None, (edge.source.dataset[-1], edge.source.column)))
    return (
        source.lower(),
        ".".join(edge.target.dataset[-1 if edge.target.is_table else -2 :]).lower(),
        edge.kind,
    )


def _process_edges(process: Process) -> set[_Edge]:
    return {_edge(edge) for edge in with_edges(process).edges if edge.source.column}


def _edges(reading: Reading) -> set[_Edge]:
    return {edge for process in reading.processes for edge in _process_edges(process)}


def _disputed(reading: Reading, chosen: Reading, other: Reading, text: str) -> Reading:
    """Mark the edges that the other dialect lacks as assumed, and report each statement on which the two differ.

    The reading's facts are dropped, because a reading that may be wrong proves nothing to other files.
    """
    ours, theirs = _edges(chosen), _edges(other)
    differences: dict[int, str] = {}
    for variant, lacking, verb in ((chosen, theirs, "does not use"), (other, ours, "also uses")):
        for process in variant.processes:
            if edges := _process_edges(process) - lacking:
                differences.setdefault(process.line, f"{verb} {min(edges)[0]} as {min(edges)[2]}")
    problems = [
        Problem(
            line,
            f"the dialect is not known, and {reading.dialect} is assumed. Read as {other.dialect}, this statement"
            f" {difference}. Give --dialect.",
            fragment_of(Piece(text.split("\n", line)[line - 1], line, 0), line),
            "missing-metadata",
        )
        for line, difference in differences.items()
    ]

    doubtful = ours - theirs
    collapsed = map(with_edges, reading.processes)

    def marked(edge: ProcessEdge) -> ProcessEdge:
        return edge._replace(assumed=True) if edge.source.column and _edge(edge) in doubtful else edge

    return replace(
        reading,
        status="missing-metadata" if reading.status == "success" else reading.status,
        definitions=tuple(definition for definition in reading.definitions if definition.dataset.kind != "fact"),
        processes=tuple(process._replace(edges=tuple(map(marked, process.edges))) for process in collapsed),
        problems=tuple(sorted((*reading.problems, *problems), key=lambda problem: problem.line)),
        statements=tuple(
            report._replace(status="missing-metadata")
            if report.line in differences and report.status == "success"
            else report
            for report in reading.statements
        ),
    )
