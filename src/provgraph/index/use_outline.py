"""Which assertions name which datasets, without their edges. That is enough to tell where two indexes differ."""

from collections import defaultdict
from collections.abc import Iterable

from provgraph.index.canonical_names import naming
from provgraph.index.rows import AssertionKey
from provgraph.storage.database import Database


class UseOutline:
    """The current uses of an index, each by its dataset and digest."""

    def __init__(self, index: Database) -> None:
        self.naming = naming(index)
        self.naming_assertions: defaultdict[str, set[AssertionKey]] = defaultdict(set)  # by dataset
        self._digests: defaultdict[AssertionKey, set[tuple[str, str]]] = defaultdict(set)  # each after its dataset
        self._targets: defaultdict[AssertionKey, set[str]] = defaultdict(set)
        query = "SELECT job, assertion, dataset, digest, edge_count FROM dataset_use WHERE until IS NULL AND hidden = 0"
        for job, assertion, dataset, digest, edge_count in index.rows(query):
            self.naming_assertions[dataset].add(key := (job, assertion))
            self._digests[key].add((dataset, digest))
            if edge_count:
                self._targets[key].add(dataset)

    def fed_by(self, datasets: Iterable[str]) -> set[str]:
        """Return the datasets that may have an edge from one of these."""
        keys = {key for dataset in datasets for key in self.naming_assertions.get(dataset, ())}
        return {target for key in keys for target in self._targets.get(key, ())}

    def differences(self, other: "UseOutline", jobs: set[str]) -> set[str]:
        """Return the datasets that are named, on either side, by some jobs or by an assertion that differs."""
        is_renamed = self.naming != other.naming  # a digest covers only the names as they were written
        return {
            dataset
            for first, second in ((self._digests, other._digests), (other._digests, self._digests))
            for key, uses in first.items()
            if is_renamed or key[0] in jobs or uses != second.get(key)
            for dataset, _ in uses
        }
