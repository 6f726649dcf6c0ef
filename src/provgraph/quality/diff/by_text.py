"""Finds dependencies that leave no edge and no reference, by searching the text of SQL files."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cache, cached_property
from typing import NamedTuple

from provgraph.model.facts import facts_of
from provgraph.model.names import Name
from provgraph.model.quality import Remark
from provgraph.model.routines import Signature
from provgraph.quality.diff.changes import Change, removal
from provgraph.quality.diff.script_removals import NAME, UNDOING
from provgraph.quality.diff.states import State, word, words_in
from provgraph.readers.sql import lexer
from provgraph.records.terms import dataset_iri

_COLUMNS = r"(?P<columns>\s*\([^()]*\))?"
_LISTED = rf"(?:only\s+)?(?P<names>{NAME}(?:\s*,\s*{NAME})*)"
_START = r"(?:^|(?<=[;$])|\b(?:begin|then|else|loop)\b)[ \t]*"
_STATEMENTS = [
    re.compile(form, re.IGNORECASE | re.MULTILINE)
    for form in (
        rf"\brefresh\s+(?:materialized\s+view|table)\s+(?:concurrently\s+)?{_LISTED}",
        rf"{_START}(?:truncate|lock|optimize|(?:vacuum\s+)?analy[sz]e|vacuum(?:\s+full)?|update\s+statistics)\s+"
        rf"(?:\([\w\s,]*\)\s*)?(?:verbose\s+)?(?:tables?\s+)?{_LISTED}{_COLUMNS}",
        rf"\btable\s+(?:if\s+not\s+exists\s+)?{NAME}\s*(?:\((?:[^;()]*,)?\s*)?\blike\s+(?P<names>{NAME})",
        rf"{_START}(?:grant|revoke|deny)\s(?P<columns>[^;]{{0,999}}?)\bon\s+(?:table\s+|object::)?{_LISTED}\s+(?:to|from)\b",
        rf"\breferences\s+(?!on\b)(?P<names>{NAME}){_COLUMNS}",
        rf"\bcreate\s+(?:\w+\s+){{0,2}}index\s[^;(]{{0,200}}?\bon\s+(?:only\s+)?(?P<names>{NAME})"
        r"(?P<columns>[^;\n]*(?:\n[ \t(][^;\n]*)*)",
        rf"\bcomment\s+on\s+(?:table|(?:materialized\s+)?view)\s+(?P<names>{NAME})",
        rf"\bcomment\s+on\s+column\s+(?P<names>{NAME})\.(?P<columns>[^\s.]+)\s",
    )
]
_SEQUENCE = re.compile(
    rf"\b(?P<verb>create|drop|alter)\s+(?:\w+\s+){{0,2}}sequence\s+(?:if\s+(?:not\s+)?exists\s+)?{_LISTED}"
    rf"(?:\s+rename\s+to\s+(?P<new>{NAME}))?",
    re.IGNORECASE,
)
_DRAW = re.compile(
    rf"\b(?:next|curr|set)val\s*\(\s*'?({NAME})|\bnext\s+value\s+for\s+({NAME})|(?<![\w.])({NAME})\.(?:next|curr)val\b",
    re.IGNORECASE,
)
_BODY = re.compile(
    r"\b(?:function|procedure|proc|trigger|package)\s[^;$]{0,2000}?"
    rf"(?:({lexer.DOLLAR_TAG}).*?\1|\bbegin\b.*?(?:^ *(?:go|/|delimiter [^\n]*?)[ \r]*$|\Z))",
    re.IGNORECASE | re.DOTALL | re.MULTILINE,
)
_BUILT_IN_SCHEMAS = ("public", "dbo", "main")


class Use(NamedTuple):
    """A line of a file that depends on something which a change removes."""

    job: str
    line: int
    is_sure: bool  # otherwise it is in a migration, and may have run or been replaced before the change


class Texts:
    """Searches the SQL files on the later side of a change."""

    def __init__(self, change: Change) -> None:
        self._change, self._before, self._after = change, change.before, change.after
        self._code = cache(lambda job: lexer.code_only(self._after.text(job)))
        self._bodies = cache(lambda job: [range(*match.span()) for match in _BODY.finditer(self._code(job))])
        self._statements = cache(
            lambda job: [match for form in _STATEMENTS for match in form.finditer(self._code(job))]
        )
        self._scripts = [job for job in sorted(self._after.jobs) if _is_script(self._after, job)]

    def uses_of(self, iri: str) -> Iterator[Use]:
        """Yield the statements, such as TRUNCATE and GRANT, that name a removed object and move no data."""
        target, dataset = self._before.objects[iri], dataset_iri(iri)
        parts, removed = _parts(target.dataset), removal(self._after.gone.get(iri))
        for job in self._scripts_with(parts[-1]):
            matches = [
                match
                for match in self._statements(job)
                if parts in map(_parts, match["names"].split(","))
                and (not target.column or word(target.column).search(match.groupdict().get("columns") or ""))
            ]
            makes = word(parts[-1], after=r"\btemp\w*\s+(?:table|view)\s+(?:if\s+not\s+exists\s+)?")
            is_near = self._after.jobs[job].settings.namespace == target.namespace
            if matches and is_near and not makes.search(self._code(job)):
                is_maker = job in self._before.creators[dataset] and job not in self._after.migrations
                for match in matches if not is_maker or not self._change.is_untouched(job) else ():
                    yield from self._use(job, match.start("names"), removed[:2] if removed else None)

    def lost_sequences(self) -> Iterator[tuple[str, Use]]:
        """Yield the draws from sequences that the change drops, renames or no longer defines."""
        change, lost = self._change, dict[tuple[str, ...], tuple[str, int] | None]()
        edited = [job for job in sorted({*self._before.jobs, *self._scripts}) if not change.is_untouched(job)]
        for job in filter(change.covers, edited):
            old, new = _sequences(self._before, job), _sequences(self._after, job)
            lost |= {name: None for name, line in old.items() if line is None and name not in new}
            lost |= {name: (job, line) for name, line in new.items() if line and not old.get(name)}
        for name, place in lost.items():
            jobs = self._scripts_with(name[-1])
            # A sequence that is dropped comes back only through a new or edited file, or one that is not a migration.
            makers = (job for job in jobs if not place or job in edited or job not in self._after.migrations)
            if all(_sequences(self._after, job).get(name, 1) for job in makers):
                for job in jobs:
                    for match in _DRAW.finditer(self._after.text(job)):
                        if _parts(match[match.lastindex or 0]) == name and self._code(job)[match.start()] != " ":
                            yield from ((".".join(name), use) for use in self._use(job, match.start(), place))

    def misfit_calls(self, routine: Name) -> Iterator[Use]:
        """Yield the calls with a number of arguments that the routine took before the change, and no longer takes."""
        old, new = (_arities(state, routine) for state in (self._before, self._after))
        name = routine.dataset[-1]
        for job in self._after.callers(routine) if old - new else ():
            code = self._code(job)
            for call in word(name).finditer(code):
                if re.search(r"\b(?:function|proc|procedure|exists|end)\s+\S*\Z", code[: call.start()][-99:], re.I):
                    continue
                count = _count_arguments(code[call.end() :])
                is_call = re.search(r"\b(?:call|exec\w*)\s[^;\n]*\Z", code[: call.start()][-99:], re.IGNORECASE)
                if count in old - new or (count is None and is_call):
                    for use in self._use(job, call.start(), None):
                        yield use._replace(is_sure=use.is_sure and count is not None)

    def _scripts_with(self, name: str) -> list[str]:
        return self._scripts_by_word.get("".join(words_in(name)[-1:]), [])

    @cached_property
    def _scripts_by_word(self) -> dict[str, list[str]]:
        scripts = defaultdict(list)
        for job in self._scripts:
            for token in set(words_in(self._after.text(job))):
                scripts[token].append(job)
        return scripts

    def _use(self, job: str, offset: int, removed: tuple[str, int] | None) -> Iterator[Use]:
        """Yield the use at an offset if it still matters.

        An earlier migration has already run, but its routines have not.
        """
        line = self._code(job).count("\n", 0, offset) + 1
        if job not in self._after.migrations:
            yield Use(job, line, True)
        elif any(offset in body for body in self._bodies(job)):
            yield Use(job, line, False)
        elif removed and not self._change.is_untouched(job) and (job != removed[0] or line > removed[1]):
            yield Use(job, line, job == removed[0])


def unplaced_users(change: Change, columns: Collection[tuple[str, str]]) -> Iterator[Remark]:
    """Yield a remark for each ambiguous name that may mean one of these columns, each given with its dataset."""
    before, after = change.before, change.after
    for dataset, column in columns:
        quoted = re.compile(rf'["\[]{re.escape(column)}["\]] could be', re.IGNORECASE)
        for job in sorted((before.naming_jobs[dataset] | after.naming_jobs[dataset]) & after.files.keys()):
            lines = [problem.line for problem in after.files[job].problems if quoted.search(problem.message)]
            # With the column gone, the name may resolve to another table's, and no longer have a problem.
            old = (
                [problem.line for problem in before.files[job].problems if quoted.search(problem.message)]
                if job in before.files
                else []
            )
            texts = {text for line in old for text in before.lines(job)[line - 1 : line]}
            lines += (number for number, text in enumerate(after.lines(job), 1) if text in texts)
            if lines:
                table = (after if after.objects.has(dataset) else before).objects[dataset].dataset
                message = f"it names {column}, and it is not known whether that is the column of {table}."
                yield Remark(after.file_of(job), min(lines), message)


def _is_script(state: State, job: str) -> bool:
    is_sql = job in state.jobs and (state.jobs[job].reader == "sql" or job.lower().endswith(".sql"))
    return is_sql and not UNDOING.search(job)


def _parts(name: str) -> tuple[str, ...]:
    parts = tuple(re.sub(r'[\s"`\[\]]', "", name).casefold().split("."))
    return parts[1:] if parts[1:] and parts[0] in _BUILT_IN_SCHEMAS else parts


def _sequences(state: State, job: str) -> dict[tuple[str, ...], int | None]:
    """Return the sequences that a script leaves defined, with None, or removed, with the line that does so."""
    text = state.text(job) if _is_script(state, job) else ""
    lines: dict[tuple[str, ...], int | None] = {}
    for match in _SEQUENCE.finditer(lexer.code_only(text)) if "sequence" in text.lower() else ():
        verb, names = match["verb"].lower(), list(map(_parts, match["names"].split(",")))
        if verb != "alter" or match["new"]:
            lines |= dict.fromkeys(names, None if verb == "create" else text.count("\n", 0, match.start()) + 1)
            lines |= {(*names[0][:-1], _parts(match["new"])[-1]): None} if match["new"] else {}
    return lines


def _arities(state: State, routine: Name) -> set[int]:
    """Return the numbers of arguments that a routine's overloads accept."""
    signatures = facts_of(state.shape_of(routine), Signature)
    return {
        count for signature in signatures for count in range(len(signature.slots) + 1) if signature.takes([""] * count)
    }


def _count_arguments(code: str) -> int | None:
    """Return how many items the brackets hold that the code starts with, if it starts with any.

    >>> _count_arguments(" (a, f(b, c)) + 1"), _count_arguments("( )"), _count_arguments(" @a, @b")
    (2, 0, None)
    """
    if not (start := re.match(r'["`\]]?\s*\((\s*\))?', code)):
        return None
    depth, count = 1, 0 if start[1] else 1
    for mark in re.finditer(r"[][(),]", code[start.end() :] * count):
        depth += (mark[0] in "([") - (mark[0] in ")]")
        count += mark[0] == "," and depth == 1
        if not depth:
            break
    return count
