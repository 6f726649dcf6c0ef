"""A diff as text, and as Markdown for a pull request."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

from provgraph.exports.plain import counted, printable, shortened
from provgraph.model.answers import full_name
from provgraph.model.quality import Diff, Difference

MARKDOWN_LIMIT = 60_000  # characters; GitHub takes 65,536 in a comment
_DATASETS_SHOWN = 15
_COLUMNS_SHOWN = 8
_Quote = Callable[[str], str]


def as_text(diff: Diff) -> str:
    lines = []
    for one in diff.changes:
        lines.append(f"{one.change:<8} {_name(one)}" + "  BREAKING" * one.breaking)
        lines += (f"    {line}" for line in _notes(one, str))
    lines += (f"problem  {line}" for line in _problems(diff, str))
    return "".join(printable(line) + "\n" for line in (*lines, *[""] * bool(lines), _summary(diff, str)))


def as_markdown(diff: Diff) -> str:
    text = f"## Lineage: {'breaking changes' if diff.breaking else 'nothing breaks'}\n\n{_summary(diff, _code)}\n\n"
    blocks = [f"- **Problem** {line}\n" for line in _problems(diff, _code)]
    for one in diff.changes:
        head = f"- **{'Breaking: ' + one.change if one.breaking else one.change.title()}** {_code(_name(one))}\n"
        blocks.append(head + "".join(f"  - {line}\n" for line in _notes(one, _code)))
    for number, block in enumerate(blocks):
        if len(text) + len(block) > MARKDOWN_LIMIT:
            return text + f"- and {len(blocks) - number:,} more, which `--format json` lists\n"
        text += block
    return text


def _code(text: str) -> str:
    """Nothing inside a code span is markup."""
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " * (len(fence) > 1)
    return f"{fence}{padding}{printable(text)}{padding}{fence}"


def _name(one: Difference) -> str:
    return f"{one.namespace}:" * (one.namespace != "default") + full_name(one.dataset, one.column, False)


def _summary(diff: Diff, quote: _Quote) -> str:
    counts = Counter(one.change for one in diff.changes)
    parts = [f"{counts[change]:,} {change}" for change in ("removed", "changed", "added") if counts[change]]
    breaking = sum(one.breaking for one in diff.changes)
    by_problems = diff.breaking and not breaking
    parts += [f"{breaking:,} breaking"] * bool(parts and not by_problems)
    parts += [f"{counted(len(diff.problems), 'file')} with new problems"] * bool(diff.problems)
    parts += ["which is breaking"] * by_problems
    return f"From {quote(diff.before)} to {quote(diff.after)}: {', '.join(parts) or 'no change in lineage'}."


def _problems(diff: Diff, quote: _Quote) -> Iterator[str]:
    for file in diff.problems:
        yield from (quote(f"{file.path}:{problem.line}: {problem.message}") for problem in file.problems)


def _listed(names: list[str], most: int, quote: _Quote) -> str:
    return ", ".join(map(quote, names[:most])) + (f" and {len(names) - most:,} more" if names[most:] else "")


def _notes(one: Difference, quote: _Quote) -> Iterator[str]:
    yield from (quote(shortened(detail, 160)) for detail in one.details)
    if one.breaks:
        yield f"needed by {_listed(one.breaks, _DATASETS_SHOWN, quote)}"
    reached: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for node in one.downstream:
        reached[node.via, node.dataset] += [node.column] if node.column else []
    for (via, dataset), columns in list(reached.items())[:_DATASETS_SHOWN]:
        own = f": {_listed(columns, _COLUMNS_SHOWN, quote)}" if columns else ""
        yield f"{'feeds' if via == 'data' else 'controls'} {quote(dataset)}{own}"
    if len(reached) > _DATASETS_SHOWN:
        yield f"and {counted(len(reached) - _DATASETS_SHOWN, 'more dataset')}"
    if places := [f"{reference.file}:{reference.line}" for reference in one.references]:
        yield f"named in {_listed(list(dict.fromkeys(places)), _COLUMNS_SHOWN, quote)}"
