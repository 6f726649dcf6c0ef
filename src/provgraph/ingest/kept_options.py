"""Options that a load leaves out keep the values that its files were last read with."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from provgraph.ingest.projects import is_under
from provgraph.ingest.stored_files import Stored, is_demo
from provgraph.model.lineage import RETIRED, Rule, Settings


class Asked(NamedTuple):
    """The options of one load. Those that are empty were left out, and so was the namespace unless it says so."""

    settings: Settings
    has_namespace: bool = True
    reset: bool = False  # what is left out goes back to its default

    def over(self, kept: Settings | None) -> Settings:
        asked = self.settings
        if kept is None or self.reset:
            return asked
        own_rules = tuple(filter(_came_by_naming, kept.rules))
        return replace(
            asked,
            namespace=asked.namespace if self.has_namespace else kept.namespace,
            dialect=asked.dialect or (None if kept.dialect_is_default else kept.dialect),
            default_schema=asked.default_schema or kept.default_schema,
            encoding=asked.encoding or kept.encoding,
            variables=tuple(sorted((dict(kept.variables) | dict(asked.variables)).items())),
            rules=(*own_rules, *asked.rules) if asked.rules else kept.rules,
            options=asked.options or kept.options,
            target=asked.target or kept.target,
        )


def _came_by_naming(rule: Rule) -> bool:
    """A program that is named on the command line gets such a rule, which is no option of its folder."""
    return rule.files == ("*",) and not rule.options and rule.type in ("python", "shell", "xml")


@dataclass
class Kept:
    """The stored settings of the jobs that a load may meet."""

    by_job: Mapping[str, Settings]
    folders: Mapping[str, bool]  # those loaded with options, and whether a target or a format's were given to them
    loading: Collection[str] = ()  # the folders of this load
    retired: Mapping[str, Settings] = field(default_factory=dict)  # the latest last
    _usual: dict[str, Settings | None] = field(default_factory=dict)

    @classmethod
    def of(cls, stored: Stored, loading: Collection[str]) -> "Kept":
        states = (state for state in stored.live_states() if state.task is None)
        left = sorted((one for one in stored.in_force.values() if one.status == RETIRED), key=lambda one: one.time)
        retired = {state.name: state.settings for state in left if state.task is None}
        return cls({state.name: state.settings for state in states}, stored.folders, loading, retired)

    def after(self, moves: Mapping[str, str]) -> "Kept":
        """A file that moves takes its options along, unless it joins files that have theirs."""
        settled = {posixpath.dirname(job) for job in self._neighbours if job not in moves}
        taken = {new: self.by_job[old] for old, new in moves.items() if posixpath.dirname(new) not in settled}
        return replace(self, by_job={**taken, **self.by_job}, _usual={})

    def settings(self, job: str) -> Settings | None:
        """A new file of a folder is read like those beside it, or like the nearest of a folder that had options."""
        if job in self.by_job:
            return self.by_job[job]
        folder = posixpath.dirname(job) or "."
        if folder not in self._usual:
            self._usual[folder] = self._usual_in(folder)
        return self._usual[folder]

    @cached_property
    def _neighbours(self) -> dict[str, Settings]:
        return {job: settings for job, settings in self.by_job.items() if not is_demo(job, settings)}

    @cached_property
    def _by_folder(self) -> dict[str, list[Settings]]:
        found = defaultdict(list)
        for job, own in self._neighbours.items():
            found[posixpath.dirname(job) or "."].append(own)
        return found

    def _usual_in(self, folder: str) -> Settings | None:
        near = self._by_folder.get(folder, [])
        tops = [top for top in self.folders if is_under(folder, top)]
        if not tops and not any(is_under(folder, top) for top in self.loading):
            return None
        while not near and any(is_under(folder, top) for top in tops):
            near = [own for job, own in self._neighbours.items() if is_under(job, folder)]
            if folder in tops:
                break
            folder = posixpath.dirname(folder) or "."
        near = near or [own for job, own in self.retired.items() if any(is_under(job, top) for top in tops)][-1:]
        if not near:
            return None
        # A job keeps only the rules that cover it, and a format's options are its own.
        listed = sorted({own.rules: None for own in near}, key=len, reverse=True)
        rules = tuple(dict.fromkeys(rule for rules in listed for rule in rules if not _came_by_naming(rule)))
        plain = (
            replace(own, rules=(), dialect=None if own.dialect_is_default else own.dialect, dialect_is_default=False)
            for own in near
        )
        usual, count = Counter(plain).most_common(1)[0]
        if count == 1 and not any(self.folders[top] for top in tops):  # they describe that one file
            usual = replace(usual, options=Settings().options, target=None)
        return replace(usual, rules=rules)
