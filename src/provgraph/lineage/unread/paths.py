"""The unread files that may hold a way between two objects which no known edges connect."""

from collections.abc import Iterable

from provgraph.index.unread import has_unread
from provgraph.lineage import trace
from provgraph.lineage.objects import Objects
from provgraph.lineage.unread.lookup import mentioning
from provgraph.model.lineage import DATA
from provgraph.model.unread import UnreadFile


def between(objects: Objects, first: str, second: str, control: str, certain: bool) -> list[UnreadFile]:
    """Such a way would leave what one end reaches in an unread file, and enter what reaches the other in one."""
    if not has_unread(objects.index):
        return []

    def reached(origin: str, upstream: bool) -> Iterable[str]:
        return trace.reach(objects, origin, upstream, control, None, None, DATA, certain=certain).nodes.depths

    iris = {first, second}
    for source, target in ((first, second), (second, first)):
        sides = reached(source, False), reached(target, True)
        if all(mentioning(objects, side) for side in sides):
            iris.update(*sides)
    return mentioning(objects, iris)
