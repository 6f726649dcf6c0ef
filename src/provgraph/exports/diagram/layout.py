"""Arranges boxes in columns with Graphviz, which gets only numbers and sizes, so no name is ever parsed as DOT.

provgraph writes the SVG itself, so one renderer serves files, notebooks and the web page. All the column edges between
two boxes cost the layout one edge.
"""

import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

_GAP, _MAX_GAP = 88, 260  # between columns; wider where many arrows run steeply
_LANE = 5  # for each arrow that passes through a column
_MAX_LANES = 1500  # beyond that, long arrows pass behind the boxes
_LOCK = threading.Lock()  # Graphviz keeps its state in globals

Pair = tuple[int, int]


class Frame(NamedTuple):
    x: float
    y: float
    width: float
    height: float


class Layout(NamedTuple):
    frames: list[Frame]
    lanes: dict[Pair, list[Frame]]  # where the arrows between two boxes cross other columns, from left to right
    width: float
    height: float


def lay_out(sizes: Sequence[tuple[float, float]], pairs: Mapping[Pair, int]) -> Layout:
    """Return the position of each box. `pairs` counts the arrows between boxes. Boxes in a column share a width."""
    pairs = {pair: count for pair, count in pairs.items() if pair[0] != pair[1]}
    ranks = _ranks(len(sizes), pairs)
    heights = [height for _, height in sizes]
    chains: dict[Pair, list[int]] = {}
    has_lanes = sum(abs(ranks[a] - ranks[b]) - 1 for a, b in pairs) <= _MAX_LANES
    for pair, count in pairs.items():
        left, right = sorted(pair, key=ranks.__getitem__)
        between = range(ranks[left] + 1, ranks[right]) if has_lanes else range(0)
        chains[pair] = [left, *range(len(ranks), len(ranks) + len(between)), right]
        ranks += between
        heights += [min(count, 12) * _LANE] * len(between)
    middles = _middles(ranks, heights, [(chain, pairs[pair]) for pair, chain in chains.items()])
    widths: defaultdict[int, float] = defaultdict(float)
    for rank, (width, _) in zip(ranks, sizes, strict=False):
        widths[rank] = max(widths[rank], width)
    travel: defaultdict[int, float] = defaultdict(float)
    for pair, chain in chains.items():
        for a, b in pairwise(chain):
            travel[ranks[a]] += pairs[pair] * (abs(middles[a] - middles[b]) + abs(heights[a] - heights[b]) / 4)
    lefts = [0.0]
    for rank in range(max(ranks)):
        lefts.append(lefts[-1] + widths[rank] + min(max(_GAP, round(2.6 * travel[rank] ** 0.5)), _MAX_GAP))
    top = min(middle - height / 2 for middle, height in zip(middles, heights, strict=True))
    frames = [
        Frame(lefts[rank], round(middle - height / 2 - top), widths[rank], height)
        for rank, middle, height in zip(ranks, middles, heights, strict=True)
    ]
    lanes = {pair: [frames[lane] for lane in chain[1:-1]] for pair, chain in chains.items()}
    bottom = max(frame.y + frame.height for frame in frames)
    return Layout(frames[: len(sizes)], lanes, lefts[-1] + widths[max(ranks)], bottom)


def _ranks(count: int, pairs: Mapping[Pair, int]) -> list[int]:
    """Return the column of each box."""
    lines = [*map(str, range(count)), *(f"{a}->{b}[weight={min(n, 20)}]" for (a, b), n in pairs.items())]
    return [int(rank) for rank in _graphviz(["phase=1", "nslimit1=20", *lines], count, "rank")]


def _middles(ranks: list[int], heights: list[float], chains: list[tuple[list[int], int]]) -> list[float]:
    """Return the vertical centre of each box and lane."""
    lines = ["rankdir=LR", "nodesep=0.25", "splines=none"]
    if len(ranks) > 200:
        lines += ["nslimit=3", "mclimit=0.3"]
    lines += (f"{number}[height={height / 72:.3f}]" for number, height in enumerate(heights))
    for chain, count in chains:
        for a, b in pairwise(chain):
            if ranks[b] - ranks[a] == 1:
                lines.append(f"{a}->{b}[weight={min(count, 8) * (1 if len(chain) == 2 else 2)}]")
    # A chain of invisible nodes keeps every box in its column, whichever edges were left out.
    columns: defaultdict[int, list[int]] = defaultdict(list)
    for number, rank in enumerate(ranks):
        columns[rank].append(number)
    lines += (f"{{rank=same;s{rank}[height=0.01];{';'.join(map(str, numbers))}}}" for rank, numbers in columns.items())
    lines += (f"s{rank}->s{rank + 1}" for rank in range(max(ranks)))
    return [-float(position.split(",")[1]) for position in _graphviz(lines, len(ranks), "pos")]


def _graphviz(lines: list[str], count: int, attribute: str) -> list[str]:
    """Run `dot`, and return one attribute of each of the first `count` nodes."""
    import pygraphviz  # type: ignore[import-untyped]

    with _LOCK:
        graph = pygraphviz.AGraph(string='digraph{node[shape=box,fixedsize=true,label=""];' + ";".join(lines) + "}")
        try:
            graph.layout("dot")
            return [graph.get_node(number).attr[attribute] or "0" for number in range(count)]
        finally:
            graph.close()
