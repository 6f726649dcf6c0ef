"""Resolves a partly known table name to the only defined table that it can mean.

Such a name has a variable without a value, comes from a sample command, or leaves out BigQuery's project.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator

from provgraph.model.names import Column, Dataset, Name
from provgraph.model.same_name_tables import namesakes
from provgraph.model.schemas import UNKNOWN, Catalog, Shape
from provgraph.readers.projects.scripts.paths import folders_of
from provgraph.readers.projects.scripts.usage import uses
from provgraph.readers.sql.preprocess.standins import is_unfilled


def may_be_same_table(name: Name, other: Name) -> bool:
    """Return whether two names are equal, or differ only where one has a variable and the other has none."""
    return len(name.dataset) == len(other.dataset) and all(
        key == counterpart or is_unfilled(key) != is_unfilled(counterpart)
        for key, counterpart in zip(name.dataset, other.dataset, strict=True)
    )


class PartialNameCatalog:
    """A catalog in which a partial name is a synonym of its table. `resolved` has each one that was looked up."""

    def __init__(self, catalog: Catalog, job: str, examples: Collection[str], has_projects: bool) -> None:
        self._catalog = catalog
        self._job = job
        self._examples = {example.lower() for example in examples}
        self._has_projects = has_projects
        self.overrides: dict[Name, Shape] = {}  # what is known of the file's result before it is read
        self.refused: set[Name] = set()
        self.resolved: dict[Name, Name] = {}

    def shape(self, dataset: Name) -> Shape:
        if dataset in self.overrides:
            return self.overrides[dataset]
        shape = self._catalog.shape(dataset)
        if not dataset.is_table or dataset in self.resolved.values():
            return shape
        if shape == UNKNOWN and dataset not in self.refused and len(candidates := set(self._candidates(dataset))) == 1:
            table = self.resolved[dataset] = candidates.pop()
            # Where the defined name has a variable, show the part as this file spells it.
            written = ("", "", "", *dataset.dataset)[-len(table.dataset) :]
            labels = (
                spelling if is_unfilled(key) and spelling else key
                for key, spelling in zip(table.dataset, written, strict=True)
            )
            return UNKNOWN._replace(stands_for=tuple(map(Column, table.dataset, labels)))
        return shape

    def _candidates(self, name: Name) -> Iterator[Name]:
        file_tables = [(table, self._job) for table in self.overrides if table.is_table]
        defined = [*namesakes(self._catalog, name.namespace, name.dataset[-1]), *file_tables]
        defined = [(table, job) for table, job in defined if table.dataset[-1] == name.dataset[-1]]
        if any(table == name for table, _ in defined):
            return
        for table, job in defined:
            if self._is_short_form(name, table, job) or (self._fits(name, table) and self._has_no_rival(name, table)):
                yield table

    def _fits(self, name: Name, table: Name) -> bool:
        return may_be_same_table(name, table) or self._is_example(name)

    def _has_no_rival(self, name: Name, table: Name) -> bool:
        """Return whether no other name competes for the table.

        If both `${raw}.orders` and `${mart}.orders` are used, neither is `dw.orders`. Among names from sample commands,
        the one that is read most wins.
        """
        table_uses = uses(self._catalog, name.namespace, name.dataset[-1])
        if not self._is_example(name):
            return not any(
                use.table.name not in (name, table) and may_be_same_table(use.table.name, table) for use in table_uses
            )
        readers = Counter(use.table.name for use in table_uses if not use.writes and use.table.name != table)
        reader_folders = {use.folders for use in table_uses if use.table.name == name and not use.writes} | {
            folders_of(self._job)
        }
        return all(count < len(reader_folders) for other, count in readers.items() if other != name)

    def _is_example(self, name: Name) -> bool:
        return ".".join(name.dataset).lower() in self._examples

    def _is_short_form(self, name: Name, table: Name, definer: str) -> bool:
        """Return whether one name is the other without its project, and that project is a folder above its file."""
        (short, job), (full, _) = sorted([(name.dataset, self._job), (table.dataset, definer)], key=lambda n: len(n[0]))
        left_out = full[: len(full) - len(short)]
        return self._has_projects and (*left_out, *short) == full and set(left_out) <= set(folders_of(job))

    def conflicts(self, datasets: Iterable[Dataset]) -> set[Name]:
        """Return the partial names whose table the file also names in another way. They must be other tables."""
        shared = {dataset.name for dataset in datasets if len({unquoted(text).lower() for text in dataset.written}) > 1}
        return {
            name
            for name, table in self.resolved.items()
            if table in shared and (len(name.dataset) == len(table.dataset) or self._is_example(name))
        }


def unquoted(spelling: str) -> str:
    return re.sub(r'[`"\[\]]', "", spelling)
