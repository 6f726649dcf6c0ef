"""The columns of every dataset, from all the files that define it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from provgraph.model.names import Column, Name
from provgraph.model.revisions import Definition
from provgraph.model.shapes import UNKNOWN, Shape, altered


class SpaceCatalog:
    def __init__(self, definitions: Mapping[str, Sequence[Definition]]) -> None:
        self._by_job: dict[str, Sequence[Definition]] = {}
        self._by_dataset: defaultdict[Name, dict[str, list[Definition]]] = defaultdict(dict)
        for job, own in definitions.items():
            self.replace(job, own)

    def replace(self, job: str, definitions: Sequence[Definition]) -> set[Name]:
        """Set what a job defines, and give the datasets whose shape may have changed."""
        before = self._by_job.get(job, ())
        if list(before) == list(definitions):
            return set()
        self._by_job[job] = definitions
        for definition in before:
            self._by_dataset[definition.dataset].pop(job, None)
        for definition in definitions:
            self._by_dataset[definition.dataset].setdefault(job, []).append(definition)
        return {definition.dataset for definition in (*before, *definitions)}

    def defined(self) -> list[Name]:
        return [name for name, by_job in self._by_dataset.items() if by_job]

    def shape(self, dataset: Name, asker: str) -> Shape:
        """What the other jobs say. Their alterations apply in the order of their names, as migrations' do."""
        said = sorted(item for item in self._by_dataset.get(dataset, {}).items() if item[0] != asker)
        created = {job: change for job, changes in said for change in changes if change.action == "create"}
        alterations = [change for job, changes in said if job not in created for change in changes]
        shapes = {}
        for job, change in created.items() or [("", None)]:
            shape = Shape(change.columns, change.complete) if change else UNKNOWN
            for alteration in alterations:
                shape = altered(shape, alteration)
            shapes[job] = shape
        return _agreed(shapes)


def _agreed(shapes: dict[str, Shape]) -> Shape:
    if len(shapes) == 1:
        return next(iter(shapes.values()))
    complete = {job: shape for job, shape in shapes.items() if shape.complete}
    columns: dict[str, Column] = {}
    for shape in (*complete.values(), *shapes.values()):
        columns |= {column.key: column for column in shape.columns if column.key not in columns}
    agree = all([column.key for column in shape.columns] == list(columns) for shape in complete.values())
    return Shape(tuple(columns.values()), bool(complete), () if agree else tuple(shapes))


class RecordingCatalog:
    """One job's view, which remembers what it was told, so that a later change is noticed."""

    def __init__(self, catalog: SpaceCatalog, job: str) -> None:
        self._catalog = catalog
        self._job = job
        self.told: dict[Name, Shape] = {}

    def shape(self, dataset: Name) -> Shape:
        if dataset not in self.told:
            self.told[dataset] = self._catalog.shape(dataset, self._job)
        return self.told[dataset]
