"""Replaces calls of undefined macros with SQL, so that the columns and tables in their arguments keep their lineage."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from sqlglot import exp, parse_one
from sqlglot.errors import SqlglotError

from provgraph.model.lineage import Problem, Reading
from provgraph.readers.merge_readings import with_problems
from provgraph.readers.projects.jinja.renderings import NO_SCHEMA, UnknownCall
from provgraph.readers.sql import lexer
from provgraph.readers.sql.dialects import Rules
from provgraph.readers.sql.preprocess.lines import Edit, MappedText, edited
from provgraph.readers.sql.preprocess.source_map import restored
from provgraph.readers.sql.preprocess.variable_uses import Use, scan
from provgraph.readers.sql.query.macros import FUNCTION

_NOT_COLUMNS = re.compile(
    r"(?:(?:micro|milli|nano)?second|minute|hour|day|week|month|quarter|year|epoch)s?|date|time(?:stamp)?|string|text"
    r"|(?:big|small)?int(?:eger|64)?|float(?:64)?|numeric|decimal|bool(?:ean)?|n?varchar|asc|desc|utc|sum|avg|min|max"
    r"|count|[ymdhis]{2,}\b.*",
    re.IGNORECASE,
)
_STRUCTURE = re.compile(
    rf"{lexer.COMMENT}|{lexer.STRING}|\{{\{{.*?\}}\}}|([()]|\b(?:select|from|where|having|by|on|set|qualify)\b)",
    re.I | re.S,
)
_QUERY_FOLLOWS = re.compile(r"(?:\b(?:as|from|join)\s*\(|\bunion(?:\s+all)?|\A)\s*\Z", re.IGNORECASE)
_MORE_COLUMNS = f"{FUNCTION}(*)"  # as a select item: more columns, which are not known
_BY_POSITION = re.compile(r"(?:insert|merge)\b", re.IGNORECASE)
_COMPUTED = re.compile(r"""--var "?(?:part of |range\()?(\w+(?:\.(?!item\b)\w+)*)(?:\.item\b|[ \[)])[^"=]*=VALUE"?""")
_CALL = re.compile(rf"{FUNCTION}\('([\w.]*)', ", re.IGNORECASE)
_ITEM_ENDS = re.compile(rf"(?:\s|{lexer.LINE_COMMENT})*(?:[,)]|from\b|\{{\{{|\Z)", re.IGNORECASE)


@dataclass(slots=True)
class FilledText:
    """A rendering whose unknown macros are replaced with SQL."""

    text: MappedText
    problems: list[Problem] = field(default_factory=list)
    placeholders: set[str] = field(default_factory=set)  # those that the problems are about
    tables: list[str] = field(default_factory=list)  # those passed to macros
    queried: list[str] = field(default_factory=list)  # those passed to a macro that gives a whole query

    def reported(self, reading: Reading) -> Reading:
        """Return the reading of this text with the macros' problems, and with their calls shown as they were written.

        The advice to give a placeholder a value is dropped, as a macro is not a variable.
        """
        if FUNCTION in self.text.text or NO_SCHEMA in self.text.text:
            by_model = any(process.model_derived for process in reading.processes)
            reading = restored(reading, int, _as_written, by_model)
        reading = replace(reading, problems=tuple(map(_with_plain_advice, reading.problems)))
        if not self.problems:
            return reading
        kept = [problem for problem in reading.problems if not problem.message.startswith(tuple(self.placeholders))]
        starts = [statement.line for statement in reading.statements]
        affected = {max((start for start in starts if start <= problem.line), default=0) for problem in self.problems}
        statements = tuple(
            statement._replace(status="missing-metadata")
            if statement.line in affected and statement.status == "success"
            else statement
            for statement in reading.statements
        )
        return with_problems(replace(reading, problems=tuple(kept), statements=statements), self.problems)


def _with_plain_advice(problem: Problem) -> Problem:
    """Make the advice for a computed value name the variable that it is computed from."""
    return replace(problem, message=_COMPUTED.sub(r"--var \1=VALUE", problem.message))


def fill_unknown_macros(
    text: MappedText, calls: Mapping[str, UnknownCall], rules: Rules, in_dbt: bool = False
) -> FilledText:
    """Replace the unknown macro calls in a rendering with SQL.

    With `in_dbt`, the file is one query, and even a macro that seems to give a constant is reported.
    """
    result = FilledText(text)
    if used := [placeholder for placeholder in calls if placeholder in text.text]:
        # A macro that touches a name writes something after it, unless the name is plainly unfinished.
        touching = re.compile(rf"(?<=[^\W_])(?=(?:{'|'.join(map(re.escape, used))})[\s,)])")
        text = result.text = text._replace(text=touching.sub(" ", text.text))
        result.text = text.then(edited(text.text, _edits(result, calls, rules, in_dbt)))
    return result


def _edits(result: FilledText, calls: Mapping[str, UnknownCall], rules: Rules, in_dbt: bool) -> Iterator[Edit]:
    """Yield the replacement for each call, by its position in the SQL, and add its problem to `result`."""
    sql = result.text.text
    for use in (token for token in scan(sql, rules.family) if isinstance(token, Use) and token.position):
        assert use.position
        placeholder = sql[use.start : use.end]
        if (call := calls.get(placeholder)) is None:
            continue
        role, columns = use.position.role, _columns_in(call, rules)
        listed = _clause_at(sql, use.start) == "select" and role in ("item", "clause")
        replacement, effect = None, "the SQL that it writes is not traced"
        if _is_query(sql, use, in_dbt):
            queries = [f"SELECT *, {_MORE_COLUMNS} FROM {table}" for table in call.tables] or [
                f"SELECT {_MORE_COLUMNS}"
            ]
            replacement = " UNION ALL BY NAME ".join(queries)
            effect = "the tables that it is given are assumed to flow through it" if call.tables else effect
            result.queried += call.tables
        elif listed and _ITEM_ENDS.match(sql, use.end) and not (columns and _BY_POSITION.match(sql, use.opening)):
            plain = [column for column in columns if role == "item" and re.fullmatch(r"[\w.]+", column)]
            named = (f"{_call(placeholder, [column])} AS {column.rpartition('.')[2]}, " for column in plain)
            replacement = ", " * (role == "clause") + "".join(named) + _MORE_COLUMNS
            effect = "the columns that it is given are assumed to keep their names" if plain else effect
        elif role in ("item", "value") and columns:
            replacement = _call(placeholder, columns)
            effect = f"its value is assumed to come from {', '.join(columns)[:200]}"
        elif role == "value" and not in_dbt:
            continue  # a constant, as a variable there would be
        elif role in ("table", "name"):
            effect = "a name is not known"
        result.tables += call.tables
        result.placeholders.add(placeholder)
        line = result.text.source_line(sql.count("\n", 0, use.start) + 1)
        command = "deps" if call.cause.endswith("is not defined") else "compile"
        advice = call.advice or f"Run `dbt {command}`, and load again." * in_dbt
        status = (
            "other-error" if replacement == f"SELECT {_MORE_COLUMNS}" else "missing-metadata"
        )  # its sources are not known
        result.problems.append(Problem(line, f"{call.cause}, so {effect}. {advice}".strip(), placeholder, status))
        if replacement:
            yield use.start, use.end, replacement


def _as_written(text: str) -> str:
    """Turn the substituted SQL in a text back into the macro calls that the user wrote."""
    text = re.sub(rf"(?i){NO_SCHEMA}\.", "", text)
    return re.sub(re.escape(_MORE_COLUMNS), "...", _CALL.sub(r"\1(", text), flags=re.IGNORECASE)


def _call(placeholder: str, columns: list[str]) -> str:
    """Return the SQL function call that replaces a macro. It carries the macro's name, for `_as_written`."""
    name = re.sub(r"[^\w.].*", "", placeholder[3:])
    return f"{FUNCTION}('{name}', {', '.join(columns)})"


def _is_query(sql: str, use: Use, file_is_query: bool) -> bool:
    """Return whether a call is in the place of a whole query."""
    before = _STRUCTURE.sub(lambda match: match[0] if match[0][0] not in "-/" else " ", sql[: use.start])
    if not before.strip():
        return file_is_query and not re.search(r"\bselect\b", sql[use.end :], re.IGNORECASE)
    return bool(_QUERY_FOLLOWS.search(before[-200:]) and re.match(r"\s*(?:\)|union\b|\Z)", sql[use.end :], re.I))


def _clause_at(sql: str, position: int) -> str:
    """Return the keyword of the clause that a position is in, at its level of parentheses."""
    clauses = [""]
    for word in filter(None, (match[1] for match in _STRUCTURE.finditer(sql, 0, position))):
        if word == "(":
            clauses.append("")
        elif word == ")":
            clauses = clauses[:-1] or [""]
        else:
            clauses[-1] = word.lower()
    return clauses[-1]


def _columns_in(call: UnknownCall, rules: Rules) -> list[str]:
    """Return the arguments of a call that are SQL expressions of columns."""
    texts = (re.sub(r"(?i)\A\s*distinct\s+", "", text) for text in call.texts)
    return [text for text in texts if _names_columns(text, rules)]


def _names_columns(text: str, rules: Rules) -> bool:
    if len(text) > 2000 or "--" in text or "{{" in text or _NOT_COLUMNS.fullmatch(text.strip()):
        return False
    if re.fullmatch(r"[A-Z]\w+/[A-Z]\w+", text):  # a time zone
        return False
    try:
        tree = parse_one(text, dialect=rules.parser)
    except (SqlglotError, RecursionError):
        return False
    return isinstance(tree, exp.Condition) and not tree.find(exp.Query, exp.Star) and tree.find(exp.Column) is not None
