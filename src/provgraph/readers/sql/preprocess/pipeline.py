"""Applies rules to a file's text, in their order."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from provgraph.model.errors import InputError
from provgraph.model.lineage import Problem, Rewrite, Rule
from provgraph.readers.registry import Source
from provgraph.readers.sql.dialects import GENERIC, rules_for
from provgraph.readers.sql.parse.detect_dialect import detect_dialect
from provgraph.readers.sql.preprocess.embedded import Extract
from provgraph.readers.sql.preprocess.identifiers import has_identifier_calls, without_identifier_calls
from provgraph.readers.sql.preprocess.lines import Text, aligned
from provgraph.readers.sql.preprocess.regex import replaced
from provgraph.readers.sql.preprocess.scanning import may_have_variables
from provgraph.readers.sql.preprocess.standins import StandIns
from provgraph.readers.sql.preprocess.variables import substituted


@dataclass(slots=True)
class Draft:
    """A file on its way to being SQL. Its lines, and those of its problems, point into the original."""

    source: Source
    text: Text
    dialect: str | None
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    rewrites: list[Rewrite] = field(default_factory=list)

    def family(self) -> str:
        return rules_for(self.dialect or detect_dialect(self.text.text)).family

    def without_variables(self) -> StandIns | None:
        """The last step. Variables and clients' commands tell of the dialect, so it is worked out before they go."""
        original, given = self.text.text, self.dialect
        if has_identifier_calls(original):
            self.text = self.text.then(without_identifier_calls(original))
        if self.text.text == original and not may_have_variables(original):
            return None
        self.dialect = given or detect_dialect(original)
        self.apply([Rule("variables")])
        stand_ins = StandIns(self.text.text, self.family(), self.source.job)
        if given or stand_ins.text == original or self.dialect in (GENERIC, detect_dialect(stand_ins.text)):
            self.dialect = given
        return None if stand_ins.text == original else stand_ins

    def apply(self, rules: Iterable[Rule]) -> None:
        for rule in rules:
            try:
                self.text = self.text.then(self._applied(rule, self.text.text))
            except InputError as error:
                error.line = self.text.source_line(error.line)
                raise

    def _applied(self, rule: Rule, text: str) -> Text:
        variables = dict(self.source.settings.variables)
        if rule.type == "variables":
            values = dict(rule.option("values", ())) | variables
            return substituted(text, self.family(), values, self.notes, defaults=not rule.options)
        if rule.type == "regex":
            return replaced(rule, text)
        if rule.type == "javascript":
            from provgraph.readers.sql.preprocess.javascript import transformed

            return aligned(text, transformed(rule, text, self.source.job, variables).replace("\r\n", "\n"))
        if rule.type == "model":
            from provgraph.readers.sql.preprocess.language_model import rewritten, sql_of

            self.rewrites.append(rewritten(rule, text, self.dialect, self.source.rewrites))
            return aligned(text, sql_of(self.rewrites[-1]))
        return self._script_of(_extracted(rule, text))

    def _script_of(self, extract: Extract) -> Text:
        self.problems += (replace(one, line=self.text.source_line(one.line)) for one in extract.problems)
        if not extract.passages and not extract.problems:
            self.notes.append("No SQL was found in it.")
        if self.dialect is None and len(extract.dialects) == 1:
            (self.dialect,) = extract.dialects
        return extract.script(rules_for(self.dialect or detect_dialect(extract.script(GENERIC).text)).family)


def _extracted(rule: Rule, text: str) -> Extract:
    from provgraph.readers.sql.preprocess import markup, python, shell

    if rule.type == "xml":
        return markup.extract(text, rule.option("elements", ()))
    if rule.type not in ("shell", "python"):
        raise InputError(f'a rule of type "{rule.type}" needs a newer provgraph.')
    return shell.extract(text) if rule.type == "shell" else python.extract(text)
