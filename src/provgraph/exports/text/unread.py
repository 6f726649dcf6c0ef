"""What is said of the unread files that mention an answer's datasets."""

from collections.abc import Iterable, Sequence

from provgraph.exports.text.plain import counted, printable, shortened
from provgraph.model.names import some
from provgraph.model.unread import UnreadFile

_LISTED = 10
_WIDTH = 110  # of the files' names in a diagram


def in_lines(files: Sequence[UnreadFile]) -> list[str]:
    """Return a heading, and a line for each of the first files."""
    if not files:
        return []
    lines = [f"Edges may be missing: {counted(len(files), 'file')} could not be read in full. `report` says why."]
    lines += (printable(f"  {file}") for file in files[:_LISTED])
    return lines + [f"  and {len(files) - _LISTED:,} more, which --format json lists"] * (len(files) > _LISTED)


def in_short(files: Iterable[UnreadFile]) -> list[str]:
    """Return one sentence for a diagram, or none."""
    places = list(dict.fromkeys(shortened(file.place, _WIDTH) for file in files))
    fitting = max(count for count in (1, 2, 3) if count == 1 or len("".join(places[:count])) <= _WIDTH)
    mention = "mention" if places[1:] else "mentions"
    said = f"Edges may be missing: {some(places, fitting)} {mention} these datasets, and could not be read in full."
    return [said] * bool(places)
