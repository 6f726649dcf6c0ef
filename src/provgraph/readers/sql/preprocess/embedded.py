"""Recognises SQL inside other languages, and joins the extracted passages into one script."""

import re
from dataclasses import dataclass, field

from provgraph.model.lineage import Problem
from provgraph.readers.sql.dialect_syntax import Syntax
from provgraph.readers.sql.lexer import COMMENT, STRING
from provgraph.readers.sql.preprocess.lines import MappedText, all_at, edited, joined

_LEAD = rf"(?>(?:\s|{COMMENT}|\(|(?:set|use|begin)\b[^;\n]*;|(?:\\|\.|set\s|whenever\s)[^\n]*\n)*)"
_NAME = r"[^\s;(]+"
_SQL = re.compile(
    rf"{_LEAD}(?P<verb>select|insert|update|delete|merge|create|alter|drop|truncate|with|from|copy|load|replace|declare|begin)"
    r"(?:(?<=select)\s.{0,20000}?\bfrom\s+\S"
    rf"|(?<=insert)\s+(?:(?:ignore\s+|or\s+\w+\s+)?into|overwrite|all)\s+\S|(?<=merge)\s+(?:into\s+)?{_NAME}.{{0,99}}?\susing\b"
    rf"|(?<=update)\s+{_NAME}\s.{{0,2000}}?(?<=\s)set\s+\S+\s*=|(?<=delete)\s+(?:\w+\s+)?from\s+\S|(?<=replace)\s+into\s"
    r"|(?:(?<=create)|(?<=alter)|(?<=drop)|(?<=truncate))\s+(?:(?:or|replace|alter|global|local|temp|temporary|external"
    r"|materialized|unlogged|transient|volatile|multiset|set|secure)\s+)*(?:table|view|proc|procedure|function|trigger)\s+\S"
    r"|(?<=with)\s+(?:recursive\s+)?\S+\s*(?:\([^)]*\)\s*)?as\s*\(|(?<=from)\s.{0,20000}?\binsert\s+(?:into|overwrite)\s"
    rf"|(?<=copy)\s+{_NAME}\s*(?:\([^)]*\)\s*)?(?:from|to)\s+(?:'|std)|(?<=copy)\s+into\s|(?<=load)\s+data\s+(?:local\s+)?in(?:path|file)\s"
    r"|(?:(?<=declare)|(?<=begin))\s[^;{]*;.*?\bend\b)",
    re.IGNORECASE | re.DOTALL,
)
_ARTICLE = re.compile(r"\s(?:the|your)\s", re.IGNORECASE)
_SENTENCE = re.compile(r"(?:Select|Delete|Create|Drop)\s[^\n=*(_.,;]*\Z|[^\n=*(;]*[.!:]\s*\Z")
_PARAMETER = re.compile(STRING + r"|%\((\w+)\)s|(?<![\w)])%s\b|#\{(\w+)[^{}\n]*\}")


@dataclass(slots=True)
class Extract:
    """The SQL that was found in a program, and the places where it could not be worked out."""

    passages: list[MappedText] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    dialects: set[str] = field(default_factory=set)  # those of the clients that are called

    def unknown(self, line: int, fragment: str) -> None:
        """Report SQL that is only built at run time."""
        self.problems.append(Problem(line, "this SQL is made when the program runs, so it is not traced.", fragment))

    def script(self, syntax: Syntax) -> MappedText:
        """Join the passages. Each ends as a batch would, so that a routine does not run on into the next one."""
        end = f"\n{syntax.routine_terminator}\n"
        return joined(part for passage in self.passages for part in (passage, all_at(end, passage.lines[-1])))


def looks_like_sql(text: str) -> bool:
    """Return whether a text that nothing else marks as SQL is SQL. "Select a file from the list" is not."""
    match = _SQL.match(text)
    if match is None:
        return False
    verb = match.start("verb")
    opening = re.split(r"['\"\n]|--|/\*", text[verb : match.end() + 4], maxsplit=1)[0]
    return not _ARTICLE.search(opening) and not _SENTENCE.match(text, verb)


def with_bind_variables(passage: MappedText) -> MappedText:
    """Replace the parameters of a driver or a mapper, `%s`, `%(id)s` and `#{id}`, with `?`."""
    parameters = (match for match in _PARAMETER.finditer(passage.text) if match.group()[0] != "'")
    return passage.then(edited(passage.text, ((*match.span(), "?") for match in parameters)))
