"""Warns of files that mention a result's datasets but could not be read."""

from collections.abc import Iterable, Sequence

from provgraph.exports.text.plain import counted, printable, shortened
from provgraph.model.names import abbreviated_list
from provgraph.model.unread import UnreadFile

_MAX_LISTED = 10
_WIDTH = 110  # of the files' names in a diagram


def in_lines(files: Sequence[UnreadFile]) -> list[str]:
    """Return a heading, and a line for each of the first files."""
    if not files:
        return []
    lines = [f"Edges may be missing: {counted(len(files), 'file')} could not be read in full. `report` says why."]
    lines += (printable(f"  {file}") for file in files[:_MAX_LISTED])
    return lines + [f"  and {len(files) - _MAX_LISTED:,} more, which --format json lists"] * (len(files) > _MAX_LISTED)


def in_short(files: Iterable[UnreadFile]) -> list[str]:
    """Return one sentence for a diagram, or none."""
    locations = list(dict.fromkeys(shortened(file.place, _WIDTH) for file in files))
    fitting = max(count for count in (1, 2, 3) if count == 1 or len("".join(locations[:count])) <= _WIDTH)
    mention = "mention" if locations[1:] else "mentions"
    listed = abbreviated_list(locations, fitting)
    sentence = f"Edges may be missing: {listed} {mention} these datasets, and could not be read in full."
    return [sentence] * bool(locations)
