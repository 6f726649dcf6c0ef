"""Which known dataset a name in a query means. A name that means none, or several, is left unresolved."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from provgraph.model.events import Ref
from provgraph.readers.openlineage.names import bare_dataset

_BUILT_IN = {"public", "dbo", "default", "main"}

Parts = tuple[str, ...]


class Known(NamedTuple):
    """A dataset that some event names."""

    ref: Ref
    symlinks: tuple[Ref, ...] = ()
    columns: tuple[str, ...] = ()
    complete: bool = False

    def spellings(self) -> Iterator[tuple[str, Parts]]:
        """Its namespaces, each with the name that SQL would use there, in lower case."""
        for ref in (self.ref, *self.symlinks):
            name = ref.name.lower()
            if ref.namespace.startswith("arn:aws:glue") and name.startswith("table/"):
                yield ref.namespace, tuple(name.split("/")[1:])
            elif bare_dataset(ref).type != "file" or (ref != self.ref and "/" not in name):
                yield ref.namespace, tuple(name.split("."))


class Resolver:
    def __init__(self, own: Sequence[Known], ending_in: Callable[[str], list[Known]]) -> None:
        """`own` are the run's datasets, its outputs first."""
        self._own = own
        self._ending_in = ending_in
        self._homes = {(namespace, parts[:-1]) for one in own for namespace, parts in one.spellings()}

    def resolve(self, written: Parts) -> Known | None:
        """The run's own datasets come first, and then those that lie beside them."""
        written = tuple(part.lower() for part in written)
        others = sorted(self._ending_in(written[-1]))
        for datasets, is_own in ((self._own, True), (others, False)):
            best: dict[int, dict[tuple[str, Parts], Known]] = {}
            for one in datasets:
                for namespace, parts in one.spellings():
                    if (fit := self._fit(written, namespace, parts, is_own)) is not None:
                        best.setdefault(fit, {}).setdefault((namespace, parts), one)
            if best:
                first, *rivals = set(best[min(best)].values())
                return None if rivals else first
        return None

    def _fit(self, written: Parts, namespace: str, parts: Parts, is_own: bool) -> int | None:
        """The lower, the surer."""
        homes = [home for place, home in self._homes if place == namespace]
        if not (is_own or homes or not self._own):
            return None
        if written == parts:
            return 0
        if parts[-len(written) :] == written:
            left_out = parts[: -len(written)]  # which the session supplied
            beside = {home[: len(left_out)] for home in homes}
            usual = len(left_out) == 1 and left_out[0] in _BUILT_IN and beside <= {left_out}
            return 1 if is_own or usual or beside == {left_out} else None
        if written == parts[:-2] + parts[-1:] and parts[-2] in _BUILT_IN:  # `database.table`, as DuckDB allows
            return 2
        return 3 if is_own and written[-len(parts) :] == parts else None
