"""Puts SQL in place of a macro that is defined nowhere, so that what its arguments name flows on."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from sqlglot import exp, parse_one
from sqlglot.errors import SqlglotError

from provgraph.model.lineage import Problem, Reading
from provgraph.readers.merge_readings import with_problems
from provgraph.readers.projects.jinja.renderings import NO_SCHEMA, UnknownCall
from provgraph.readers.sql.dialects import Rules
from provgraph.readers.sql.preprocess.lines import Edit, Text, edited
from provgraph.readers.sql.preprocess.restoring import restored
from provgraph.readers.sql.preprocess.scanning import Use, scan
from provgraph.readers.sql.query.macros import FUNCTION

_NOT_COLUMNS = re.compile(
    r"(?:(?:micro|milli|nano)?second|minute|hour|day|week|month|quarter|year|epoch)s?|date|time(?:stamp)?|string|text"
    r"|(?:big|small)?int(?:eger|64)?|float(?:64)?|numeric|decimal|bool(?:ean)?|n?varchar|asc|desc|utc|sum|avg|min|max"
    r"|count|[ymdhis]{2,}\b.*",
    re.IGNORECASE,
)
_STRUCTURE = re.compile(
    r"--[^\n]*|/\*.*?\*/|'[^']*'|\{\{.*?\}\}|([()]|\b(?:select|from|where|having|by|on|set|qualify)\b)", re.I | re.S
)
_QUERY_FOLLOWS = re.compile(r"(?:\b(?:as|from|join)\s*\(|\bunion(?:\s+all)?|\A)\s*\Z", re.IGNORECASE)
_MORE = f"{FUNCTION}(*)"  # as a select item: more columns, which are not known
_BY_POSITION = re.compile(r"(?:insert|merge)\b", re.IGNORECASE)
_COMPUTED = re.compile(r"""--var "?(?:part of |range\()?(\w+(?:\.(?!item\b)\w+)*)(?:\.item\b|[ \[)])[^"=]*=VALUE"?""")
_CALL = re.compile(rf"{FUNCTION}\('([\w.]*)', ", re.IGNORECASE)
_ITEM_ENDS = re.compile(r"(?:\s|--[^\n]*)*(?:[,)]|from\b|\{\{|\Z)", re.IGNORECASE)


@dataclass(slots=True)
class Filled:
    """A rendering with SQL in place of its unknown macros."""

    text: Text
    problems: list[Problem] = field(default_factory=list)
    placeholders: set[str] = field(default_factory=set)  # those that the problems are about
    tables: list[str] = field(default_factory=list)  # that macros were given
    queried: list[str] = field(default_factory=list)  # those of them that stand for a macro's whole query

    def reported(self, reading: Reading) -> Reading:
        """A macro is no variable, so the advice to give it a value goes."""
        if FUNCTION in self.text.text or NO_SCHEMA in self.text.text:
            by_model = any(process.model_derived for process in reading.processes)
            reading = restored(reading, int, _shown, by_model)
        reading = replace(reading, problems=tuple(map(_with_plain_advice, reading.problems)))
        if not self.problems:
            return reading
        kept = [one for one in reading.problems if not one.message.startswith(tuple(self.placeholders))]
        starts = [one.line for one in reading.statements]
        affected = {max((start for start in starts if start <= one.line), default=0) for one in self.problems}
        statements = tuple(
            one._replace(status="missing-metadata") if one.line in affected and one.status == "success" else one
            for one in reading.statements
        )
        return with_problems(replace(reading, problems=tuple(kept), statements=statements), self.problems)


def _with_plain_advice(problem: Problem) -> Problem:
    """What is computed from a variable gets its value when that variable does."""
    return replace(problem, message=_COMPUTED.sub(r"--var \1=VALUE", problem.message))


def filled(text: Text, calls: Mapping[str, UnknownCall], rules: Rules, in_dbt: bool = False) -> Filled:
    """In dbt a file is one query, and even a macro that seems to give a constant is reported."""
    result = Filled(text)
    if used := [placeholder for placeholder in calls if placeholder in text.text]:
        # A macro that touches a name writes something after it, unless the name is plainly unfinished.
        touching = re.compile(rf"(?<=[^\W_])(?=(?:{'|'.join(map(re.escape, used))})[\s,)])")
        text = result.text = text._replace(text=touching.sub(" ", text.text))
        result.text = text.then(edited(text.text, _edits(result, calls, rules, in_dbt)))
    return result


def _edits(result: Filled, calls: Mapping[str, UnknownCall], rules: Rules, in_dbt: bool) -> Iterator[Edit]:
    sql = result.text.text
    for use in (found for found in scan(sql, rules.family) if isinstance(found, Use) and found.position):
        assert use.position
        placeholder = sql[use.start : use.end]
        if (call := calls.get(placeholder)) is None:
            continue
        role, columns = use.position.role, _columns_in(call, rules)
        listed = _clause_at(sql, use.start) == "select" and role in ("item", "clause")
        replacement, effect = None, "the SQL that it writes is not traced"
        if _is_query(sql, use, in_dbt):
            queries = [f"SELECT *, {_MORE} FROM {table}" for table in call.tables] or [f"SELECT {_MORE}"]
            replacement = " UNION ALL BY NAME ".join(queries)
            effect = "the tables that it is given are assumed to flow through it" if call.tables else effect
            result.queried += call.tables
        elif listed and _ITEM_ENDS.match(sql, use.end) and not (columns and _BY_POSITION.match(sql, use.opening)):
            plain = [one for one in columns if role == "item" and re.fullmatch(r"[\w.]+", one)]
            named = (f"{_call(placeholder, [one])} AS {one.rpartition('.')[2]}, " for one in plain)
            replacement = ", " * (role == "clause") + "".join(named) + _MORE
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
        status = "other-error" if replacement == f"SELECT {_MORE}" else "missing-metadata"  # its sources are not known
        result.problems.append(Problem(line, f"{call.cause}, so {effect}. {advice}".strip(), placeholder, status))
        if replacement:
            yield use.start, use.end, replacement


def _shown(text: str) -> str:
    text = re.sub(rf"(?i){NO_SCHEMA}\.", "", text)
    return re.sub(re.escape(_MORE), "...", _CALL.sub(r"\1(", text), flags=re.IGNORECASE)


def _call(placeholder: str, columns: list[str]) -> str:
    """The macro's name goes along, so that an expression can be shown with it."""
    name = re.sub(r"[^\w.].*", "", placeholder[3:])
    return f"{FUNCTION}('{name}', {', '.join(columns)})"


def _is_query(sql: str, use: Use, whole_file_is_one: bool) -> bool:
    before = _STRUCTURE.sub(lambda found: found[0] if found[0][0] not in "-/" else " ", sql[: use.start])
    if not before.strip():
        return whole_file_is_one and not re.search(r"\bselect\b", sql[use.end :], re.IGNORECASE)
    return bool(_QUERY_FOLLOWS.search(before[-200:]) and re.match(r"\s*(?:\)|union\b|\Z)", sql[use.end :], re.I))


def _clause_at(sql: str, position: int) -> str:
    clauses = [""]
    for word in filter(None, (found[1] for found in _STRUCTURE.finditer(sql, 0, position))):
        if word == "(":
            clauses.append("")
        elif word == ")":
            clauses = clauses[:-1] or [""]
        else:
            clauses[-1] = word.lower()
    return clauses[-1]


def _columns_in(call: UnknownCall, rules: Rules) -> list[str]:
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
