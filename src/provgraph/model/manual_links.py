"""Manual links, and the processes that store them."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from provgraph.model.errors import UsageError, require_choice
from provgraph.model.lineage import COLUMN_CONTROL, COPY, DATA, MASKED, ROW_CONTROL, Process, ProcessEdge, ProcessStep
from provgraph.model.names import Column, Dataset, Name

MANUAL = "manual"
LINK_KINDS = (DATA, COLUMN_CONTROL, ROW_CONTROL)
EFFECTS = (COPY, MASKED)


class LinkGrounds(NamedTuple):
    """Why a link should be believed. Each field is stored as a step with that role."""

    reason: str
    owner: str
    evidence: str


class StatedLink(NamedTuple):
    """A link as a person states it."""

    source: Name
    target: Name
    kind: str = DATA
    effect: str = ""


def loose_key(text: str) -> str:
    """Return a key that is the same for "Stock Item", "StockItem" and "stock_item"."""
    return re.sub(r"[\s_.-]+", "", text.casefold())


def checked_link(link: StatedLink) -> StatedLink:
    """Return a valid link, with row control moved to the target's dataset. Raise `UsageError` for an invalid one."""
    require_choice("kind of link", link.kind, LINK_KINDS)
    if link.effect:
        require_choice("known effect", link.effect, EFFECTS)
        if link.kind != DATA or link.source.column is None or link.target.column is None:
            raise UsageError("Only a data link between two columns can copy or mask a value.")
    if link.kind == ROW_CONTROL:
        return link._replace(target=link.target.whole())
    if link.source == link.target:
        raise UsageError("A link needs two different objects.")
    if link.target.column is None and (link.kind == COLUMN_CONTROL or link.source.column is not None):
        raise UsageError(f"This {link.kind} link needs a column as its target. Only row control ends at a dataset.")
    return link


def manual_process(
    links: Iterable[StatedLink],
    grounds: LinkGrounds,
    expression: str = "",
    line: int = 1,
    *,
    mask: Callable[[str], str],
) -> Process:
    """Return the process that stores some links, with a dataset-level edge beside column edges of data.

    `mask` hides the secrets in the expression and the grounds.
    """
    stated = list(dict.fromkeys(links))
    sources, targets = (tuple(dict.fromkeys(names)) for names in zip(*(link[:2] for link in stated), strict=True))
    steps = [ProcessStep("expression", mask(expression), line, reads=sources, writes=targets)] if expression else []
    via = tuple(range(len(steps)))
    steps += (ProcessStep(role, mask(text), line, writes=targets) for role, text in grounds._asdict().items() if text)
    edges = {
        (source, target, kind): ProcessEdge(
            source, target, kind, via, source.column is None and target.column is None, effect
        )
        for source, target, kind, effect in stated
    }
    for source, target in ((link.source.whole(), link.target.whole()) for link in stated if link.kind == DATA):
        if source != target:
            edges.setdefault((source, target, DATA), ProcessEdge(source, target, DATA))
    datasets = tuple(dict.fromkeys(target.whole() for target in targets))
    return Process("manual link", line, datasets, tuple(steps), tuple(edges.values()), basis=MANUAL)


def stated_edges(process: Process) -> list[ProcessEdge]:
    """Return the edges that were stated as links, without the dataset-level ones that summarise them."""
    return [edge for edge in process.edges if edge.opaque or edge.source.column or edge.target.column]


def grounds_of(process: Process) -> LinkGrounds:
    texts = {step.role: step.text for step in process.steps}
    return LinkGrounds(*(texts.get(role, "") for role in LinkGrounds._fields))


class LinkedDatasets:
    """Collects the datasets and columns that links name."""

    def __init__(self) -> None:
        self._parts: dict[Name, tuple[str, ...]] = {}
        self._columns: dict[Name, dict[str, Column]] = {}

    def add(self, dataset: Name, parts: Iterable[str], column: Column | None = None) -> Name:
        self._parts.setdefault(dataset, tuple(parts))
        columns = self._columns.setdefault(dataset, {})
        if column is None:
            return dataset
        columns.setdefault(column.key, Column(column.key, column.name))
        return dataset.child(column.key)

    def parts(self, name: Name) -> tuple[str, ...]:
        return self._parts[name.whole()]

    def datasets(self, processes: Iterable[Process]) -> tuple[Dataset, ...]:
        """Return the datasets and columns that the processes' edges use."""
        used = {name for process in processes for edge in process.edges for name in (edge.source, edge.target)}
        wanted = {name.whole() for name in used}
        return tuple(
            Dataset(name, parts, columns=tuple(c for c in self._columns[name].values() if name.child(c.key) in used))
            for name, parts in self._parts.items()
            if name in wanted
        )
