"""Finds values for the variables that the user has not set: in settings files, the file itself and other notebooks."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from provgraph.model.lineage import Definition
from provgraph.model.names import Column, Name, fact_name
from provgraph.model.schemas import Catalog
from provgraph.readers.projects.scripts.dialect_votes import commonest
from provgraph.readers.projects.scripts.settings_files import is_harmless, project_defaults
from provgraph.readers.registry import Source
from provgraph.readers.sql import lexer
from provgraph.readers.sql.preprocess.identifiers import has_identifier_calls, without_identifier_calls

_VARIABLE = re.compile(
    r"\$\{(?:hivevar:|hiveconf:|var:)?([\w.-]+)(?::-[^{}\n]*)?\}|\$\(([\w-]+)\)"
    r"|@(\w+)(?=`?\.)|\{\{-?\s*\.?(?:params\.)?([\w.]+)\s*-?\}\}|<%\s*(?:ctx\.env\.)?(\w+)\s*%>|\{(\w+)\}|&&?(\w+)"
)
_MARKED_WORD = re.compile(r"""(?<![\w.`"\[\]/=\0-])[\w.`"\[\]/=-]*+\0[\w.`"\[\]/=\0-]*""")
_BEFORE_TABLE = re.compile(r"(?i)\b(?:from|join|into|table|view|update|use|exists|overwrite|using|schema|catalog)\s+\Z")
_WIDGET = re.compile(
    r"""(?i:create\s+widget\s+(?:text|dropdown|combobox)\s+`?(\w+)`?\s+default\s+)["']([^"'\n]*)["']"""
    r"""|widgets\.(?:text|dropdown|combobox)\(\s*(?:name\s*=\s*)?["'](\w+)["']\s*,\s*(?:defaultValue\s*=\s*)?["']([^"'\n]*)["']"""
)
_COMMENT = re.compile(
    rf"^[ \t]*(?:{lexer.LINE_COMMENT}|#[^\n]*)|{lexer.CLOSED_BLOCK_COMMENT}", re.MULTILINE | re.DOTALL
)
_CLIENT = re.compile(r"\b(?:spark\d*-(?:sql|submit)|hive|beeline|impala-shell|psql|sqlcmd|snowsql|snow sql)\b")
_OPTION = re.compile(
    r"""(?<=\s)(?:-[dDv]|--define|--?hivevar|--?hiveconf|--var|--variable|--set)[ =]+"""
    r"""(?:"(?P<name1>[\w.-]+)=(?P<value1>[^"\n]*)"|'(?P<name2>[\w.-]+)=(?P<value2>[^'\n]*)'"""
    r"""|(?P<name3>[\w.-]+)=(?P<value3>'[^'\n]*'|"[^"\n]*"|[^\s\\]*))"""
)
_DATABASE = re.compile(r"(?<=\s)--database[ =]+([A-Za-z]\w*)(?=\s|\Z)")


@dataclass(slots=True)
class Defaults:
    """The values that were found for a script's variables, with notes on where they came from."""

    values: dict[str, str] = field(default_factory=dict)
    examples: dict[str, str] = field(default_factory=dict)  # those that only a sample command in a comment gives
    database: str | None = None  # of such a command
    notes: list[str] = field(default_factory=list)
    facts: list[Definition] = field(default_factory=list)

    def add(self, values: Mapping[str, str], origin: str) -> None:
        """Add the values of the variables that have none yet, with a note."""
        if new := {name: value for name, value in values.items() if name not in self.values}:
            self.values |= new
            self.notes.append(f"Taken from {origin}: {', '.join(f'{name}={value}' for name, value in new.items())}.")


def defaults_for(text: str, source: Source, catalog: Catalog) -> Defaults:
    """Return defaults for the variables in names. Lineage does not need the others, so they are left unfilled."""
    defaults, namespace = Defaults(), source.settings.namespace
    usage = _usage_comment(text) if "--" in text or "/*" in text else ""
    if (database := _DATABASE.search(usage)) and not source.settings.default_schema:
        defaults.database = database[1]
    widgets = _widgets(text) if "widget" in text or "WIDGET" in text else {}
    defaults.facts = [
        Definition(_fact(namespace, name), "add", (Column(value, source.job),)) for name, value in widgets.items()
    ]
    given = {name.lower() for name, _ in source.settings.variables}
    given |= {name.lower() for rule in source.settings.rules for name, _ in rule.option("values", ())}
    places = {name: is_part for name, is_part in _in_names(text).items() if name.lower() not in given}
    if not places:
        return defaults
    for path, values in project_defaults(source.nearby, places).items():
        defaults.add(values, path)
    defaults.add({name: value for name, value in widgets.items() if name in places}, "its widgets")
    defaults.examples = {name: value for name, value in _options(usage) if name in places.keys() - defaults.values}
    defaults.add(defaults.examples, "the command in its comment")
    # As part of a name, a variable means the same in every file, so all of them must fill it alike.
    for name in [name for name, is_part in places.items() if is_part and name not in defaults.values]:
        if value := commonest(column.key for column in catalog.shape(_fact(namespace, name)).columns):
            defaults.add({name: value}, "the widgets of other notebooks")
    return defaults


def _fact(namespace: str, variable: str) -> Name:
    return fact_name(namespace, "default", variable.lower())


def _in_names(text: str) -> dict[str, bool]:
    """Return the variables in the names of tables and files, each with whether it is only a part of one.

    >>> _in_names("SELECT ${a} FROM ${db}.t JOIN {{ other }} ON day = '${day}'")
    {'db': True, 'other': False}
    """
    text = without_identifier_calls(text).text if has_identifier_calls(text) else text
    if not any(sign in text for sign in ("{", "$(", "&", "<%", "@")):
        return {}
    text = _COMMENT.sub(" ", text.replace("\0", " "))
    names = (match[match.lastindex or 0] for match in _VARIABLE.finditer(text))
    marked = _VARIABLE.sub("\0", text)
    places: dict[str, bool] = {}
    for word in _MARKED_WORD.finditer(marked) if "\0" in marked else ():
        before = marked[max(word.start() - 30, 0) : word.start()]
        in_name = "." in word[0] or "/" in word[0] or "`" in word[0] or _BEFORE_TABLE.search(before)
        in_name = in_name or re.search(r"(?i)\b(?:location|directory|inpath)\s+'\Z", before)
        for name in [next(names) for _ in range(word[0].count("\0"))]:
            if in_name and not name.isdigit():
                places[name] = places.get(name, False) or word[0].strip('`"[]') != "\0"
    return places


def _widgets(text: str) -> dict[str, str]:
    """Return the defaults of a Databricks notebook's widgets."""
    pairs = ((match[1] or match[3], match[2] or match[4] or "") for match in _WIDGET.finditer(text))
    return {name: value for name, value in pairs if is_harmless(name, value)}


def _usage_comment(text: str) -> str:
    """Return the comments before the first statement, from the first mention of a client on."""
    comments, position = [], 0
    for comment in _COMMENT.finditer(text, 0, 20_000):
        if text[position : comment.start()].strip():
            break
        comments.append(comment[0])
        position = comment.end()
    head = "\n".join(comments)
    return head[client.start() :] if (client := _CLIENT.search(head)) else ""


def _options(usage: str) -> Iterator[tuple[str, str]]:
    """Yield the variables that the commands set, the first command's last, so that they win."""
    for match in reversed(list(_OPTION.finditer(usage))):
        name, value = (
            next(filter(None, match.group(*(f"{group}{n}" for n in "123"))), "") for group in ("name", "value")
        )
        if is_harmless(name, value := value.strip("'\"")):
            yield name, value
