"""Takes a table whose name is not known in full for the one defined table that it can be.

Such a name has a variable without a value, comes from an example, or leaves out BigQuery's project.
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


def may_be_one(name: Name, other: Name) -> bool:
    """Return whether two names are equal, or differ only where one has a variable and the other has none."""
    return len(name.dataset) == len(other.dataset) and all(
        key == counterpart or is_unfilled(key) != is_unfilled(counterpart)
        for key, counterpart in zip(name.dataset, other.dataset, strict=True)
    )


class LooseNames:
    """A catalog in which such a name is a synonym. `taken` has each that was looked up, with its table."""

    def __init__(self, catalog: Catalog, job: str, examples: Collection[str], has_projects: bool) -> None:
        self._catalog = catalog
        self._job = job
        self._examples = {example.lower() for example in examples}
        self._has_projects = has_projects
        self.own: dict[Name, Shape] = {}  # what is known of the file's result before it is read
        self.refused: set[Name] = set()
        self.taken: dict[Name, Name] = {}

    def shape(self, dataset: Name) -> Shape:
        if dataset in self.own:
            return self.own[dataset]
        shape = self._catalog.shape(dataset)
        if not dataset.is_table or dataset in self.taken.values():
            return shape
        if shape == UNKNOWN and dataset not in self.refused and len(found := set(self._candidates(dataset))) == 1:
            table = self.taken[dataset] = found.pop()
            # The defining file spells a variable in the name. This one can only spell what it has written.
            written = ("", "", "", *dataset.dataset)[-len(table.dataset) :]
            labels = (own if is_unfilled(key) and own else key for key, own in zip(table.dataset, written, strict=True))
            return UNKNOWN._replace(stands_for=tuple(map(Column, table.dataset, labels)))
        return shape

    def _candidates(self, name: Name) -> Iterator[Name]:
        own = [(table, self._job) for table in self.own if table.is_table]
        defined = [*namesakes(self._catalog, name.namespace, name.dataset[-1]), *own]
        defined = [(table, job) for table, job in defined if table.dataset[-1] == name.dataset[-1]]
        if any(table == name for table, _ in defined):
            return
        for table, job in defined:
            if self._is_short_form(name, table, job) or (self._fits(name, table) and self._has_no_rival(name, table)):
                yield table

    def _fits(self, name: Name, table: Name) -> bool:
        return may_be_one(name, table) or self._is_example(name)

    def _has_no_rival(self, name: Name, table: Name) -> bool:
        """Of `${raw}.orders` and `${mart}.orders`, neither is `dw.orders`. Of examples, the one most read is."""
        found = uses(self._catalog, name.namespace, name.dataset[-1])
        if not self._is_example(name):
            return not any(use.table.name not in (name, table) and may_be_one(use.table.name, table) for use in found)
        readers = Counter(use.table.name for use in found if not use.writes and use.table.name != table)
        own = {use.folders for use in found if use.table.name == name and not use.writes} | {folders_of(self._job)}
        return all(count < len(own) for other, count in readers.items() if other != name)

    def _is_example(self, name: Name) -> bool:
        return ".".join(name.dataset).lower() in self._examples

    def _is_short_form(self, name: Name, table: Name, definer: str) -> bool:
        """What the shorter name leaves out must be folders above the file that has it."""
        (short, job), (full, _) = sorted([(name.dataset, self._job), (table.dataset, definer)], key=lambda n: len(n[0]))
        left_out = full[: len(full) - len(short)]
        return self._has_projects and (*left_out, *short) == full and set(left_out) <= set(folders_of(job))

    def conflicts(self, datasets: Iterable[Dataset]) -> set[Name]:
        """Return the names that are taken for a table which the file also names otherwise. They are other tables."""
        shared = {one.name for one in datasets if len({unquoted(text).lower() for text in one.written}) > 1}
        return {
            name
            for name, table in self.taken.items()
            if table in shared and (len(name.dataset) == len(table.dataset) or self._is_example(name))
        }


def unquoted(spelling: str) -> str:
    return re.sub(r'[`"\[\]]', "", spelling)
