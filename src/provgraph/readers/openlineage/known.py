"""Which known dataset a name in a query means. A name that means none, or several, is left unresolved."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from provgraph.model.events import Ref
from provgraph.readers.openlineage.names import bare_dataset, ignores_case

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
        return ((namespace, _lower(parts)) for namespace, parts in self.cased_spellings())

    def cased_spellings(self) -> Iterator[tuple[str, Parts]]:
        """The same, in lower case only where the database ignores case."""
        for ref in (self.ref, *self.symlinks):
            name = ref.name.lower()
            if ref.namespace.startswith("arn:aws:glue") and name.startswith("table/"):
                yield ref.namespace, tuple(name.split("/")[1:])
            elif bare_dataset(ref).type != "file" or (ref != self.ref and "/" not in name):
                yield ref.namespace, tuple((name if ignores_case(ref.namespace) else ref.name).split("."))


def known_from(ref: Ref, facts: Mapping[str, Any]) -> Known:
    """Return a dataset as its facets `schema` and `symlinks` describe it."""
    schema = facts.get("schema") or {"columns": (), "partial": True}
    columns = tuple(name for name, _, _, nested in schema["columns"] if not nested)
    symlinks = tuple(Ref(namespace, name) for namespace, name, _ in facts.get("symlinks") or ())
    return Known(ref, symlinks, columns, bool(columns) and not schema["partial"])


def _lower(parts: Parts) -> Parts:
    return tuple(map(str.lower, parts))


class Resolver:
    def __init__(self, own: Sequence[Known], ending_in: Callable[[str], list[Known]]) -> None:
        """`own` are the run's datasets, its outputs first."""
        self._own = own
        self._ending_in = ending_in
        self._settled: dict[Parts, Known] = {}
        self._homes = {(namespace, parts[:-1]) for one in own for namespace, parts in one.spellings()}

    def resolve(self, written: Parts) -> Known | None:
        found = self._candidates(written)
        return found.pop() if len(found) == 1 else self._settled.get(_lower(written))

    def settle(self, written: Parts, among: Collection[Ref]) -> bool:
        """Let a name that fits several datasets mean the only one of them that is `among` some."""
        found = self._candidates(written)
        chosen = [one for one in found if one.ref in among]
        if is_settled := len(found) > 1 and len(chosen) == 1:
            self._settled[_lower(written)] = chosen[0]
        return is_settled

    def _candidates(self, written: Parts) -> set[Known]:
        """The run's own datasets come first, and then those that lie beside them."""
        lower = _lower(written)
        others = sorted(self._ending_in(lower[-1]))
        for datasets, is_own in ((self._own, True), (others, False)):
            best: dict[int, dict[tuple[str, Parts], Known]] = {}
            for one in datasets:
                for namespace, parts in one.cased_spellings():
                    if (fit := self._fit(lower, namespace, _lower(parts), is_own)) is not None:
                        best.setdefault(fit, {}).setdefault((namespace, parts), one)
            if best:
                found = best[min(best)]
                if len({(namespace, _lower(parts)) for namespace, parts in found}) > 1:
                    return set(found.values())
                # Case decides only between names that differ in nothing else.
                exact = {one for (_, parts), one in found.items() if parts[-len(written) :] == written}
                return exact or set(found.values())
        return set()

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
