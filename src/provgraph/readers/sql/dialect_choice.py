"""Reads a file whose dialect is not given, and says where other dialects that fit it would give other edges."""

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
from provgraph.readers.sql.processes import with_edges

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
    """Hides what the load has inferred. Some of it comes from this very file, and would confirm a misreading."""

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
    rivals = [one for one in _rivals(text, scores) if one != reading.dialect] if reading.processes else []
    defined = _DefinitionsOnly(catalog)
    own = read_as(reading.dialect or dialect, text, defined) if rivals else reading
    for other in (read_as(rival, text, defined) for rival in rivals):
        fits = _failures(other) <= _failures(own) and _unknown_names(other) <= _unknown_names(own)
        if fits and _edges(other) != _edges(own):
            return _disputed(reading, own, other, text)
    return reading


def _likeliest(detected: str, sample: str, read_as: ReadAs) -> str:
    """Return the dialect that leaves the fewest errors, and reads no fewer statements. The detected one wins a tie."""
    best, first = detected, read_as(detected, sample, _NoCatalog())
    fewest = _failures(first)
    read = len(first.statements) - fewest
    for dialect in (one for one in _LIKELY_DIALECTS if one != detected):
        trial = read_as(dialect, sample, _NoCatalog()) if fewest else first
        if _failures(trial) < fewest and len(trial.statements) - _failures(trial) >= read:
            best, fewest = dialect, _failures(trial)
    return best


def _failures(reading: Reading) -> int:
    return sum(report.status in ("syntax-error", "other-error") for report in reading.statements)


def _unknown_names(reading: Reading) -> int:
    """Count the names that the DDL rules out. They speak against a dialect, as missing DDL does not."""
    return sum(
        " is not a column of " in one.message or " no table or alias " in one.message for one in reading.problems
    )


def _rivals(text: str, scores: dict[str, float]) -> Iterator[str]:
    """Yield the dialects that fit the text's words as well as any, and may read something in it otherwise."""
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


def _edge(link: ProcessEdge) -> _Edge:
    """Dialects differ in case, and in what they call a column without a name. Neither makes another edge."""
    source = ".".join(filter(None, (link.source.dataset[-1], link.source.column)))
    return (
        source.lower(),
        ".".join(link.target.dataset[-1 if link.target.is_table else -2 :]).lower(),
        link.kind,
    )


def _process_edges(process: Process) -> set[_Edge]:
    return {_edge(link) for link in with_edges(process).links if link.source.column}


def _edges(reading: Reading) -> set[_Edge]:
    return {edge for process in reading.processes for edge in _process_edges(process)}


def _disputed(reading: Reading, own: Reading, other: Reading, text: str) -> Reading:
    """Mark the edges that the other dialect lacks as assumed, and report each statement on which the two differ.

    A reading that may be wrong proves nothing about its tables to other files.
    """
    ours, theirs = _edges(own), _edges(other)
    differences: dict[int, str] = {}
    for one, lacking, verb in ((own, theirs, "does not use"), (other, ours, "also uses")):
        for process in one.processes:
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

    def marked(link: ProcessEdge) -> ProcessEdge:
        return link._replace(assumed=True) if link.source.column and _edge(link) in doubtful else link

    return replace(
        reading,
        status="missing-metadata" if reading.status == "success" else reading.status,
        definitions=tuple(one for one in reading.definitions if one.dataset.kind != "fact"),
        processes=tuple(one._replace(links=tuple(map(marked, one.links))) for one in collapsed),
        problems=tuple(sorted((*reading.problems, *problems), key=lambda problem: problem.line)),
        statements=tuple(
            one._replace(status="missing-metadata") if one.line in differences and one.status == "success" else one
            for one in reading.statements
        ),
    )
