"""What the extraction of SQL from any other language needs: to know SQL on sight, and to make one script of it."""

import re
from dataclasses import dataclass, field

from provgraph.model.lineage import Problem
from provgraph.readers.sql.preprocess.lines import Text, all_at, edited, joined

_LEAD = r"(?:\s|--[^\n]*|/\*.*?\*/|\(|(?:set|use|begin)\b[^;\n]*;|(?:\\|\.|set\s|whenever\s)[^\n]*\n)*+"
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
_PARAMETER = re.compile(r"'[^']*'|%\((\w+)\)s|(?<![\w)])%s\b|#\{(\w+)[^{}\n]*\}")
_ENDS = {"oracle": "/", "tsql": "GO"}


@dataclass(slots=True)
class Extract:
    passages: list[Text] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    dialects: set[str] = field(default_factory=set)  # those of the clients that are called

    def unknown(self, line: int, fragment: str) -> None:
        self.problems.append(Problem(line, "this SQL is made when the program runs, so it is not traced.", fragment))

    def script(self, family: str) -> Text:
        """Each passage ends as a batch would, so that a routine in one does not run on into the next."""
        end = f"\n{_ENDS.get(family, ';')}\n"
        return joined(part for one in self.passages for part in (one, all_at(end, one.lines[-1])))


def looks_like_sql(text: str) -> bool:
    """For a text that nothing else marks as SQL. "Select a file from the list" is not."""
    found = _SQL.match(text)
    if found is None:
        return False
    verb = found.start("verb")
    opening = re.split(r"['\"\n]|--|/\*", text[verb : found.end() + 4], maxsplit=1)[0]
    return not _ARTICLE.search(opening) and not _SENTENCE.match(text, verb)


def with_bind_variables(passage: Text) -> Text:
    """The parameters of a driver or a mapper, `%s`, `%(id)s` and `#{id}`, in a form that SQL parsers know."""
    found = (match for match in _PARAMETER.finditer(passage.text) if match.group()[0] != "'")
    return passage.then(edited(passage.text, ((*match.span(), "?") for match in found)))
