"""A diff as text, as Markdown for a pull request, as GitHub's annotations, and as CSV."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

from provgraph.exports.text.plain import as_csv, as_json, counted, printable, rows_of, shortened
from provgraph.model.quality import Diff, Difference, Need, Remark
from provgraph.model.results import full_name

MARKDOWN_LIMIT = 60_000  # bytes; GitHub takes 65,536 characters in a comment
_ANNOTATIONS = 10  # of one level, which is all that GitHub shows for a step
_NEEDS_SHOWN = 20
_NAMES_SHOWN = 8
_FED_SHOWN = 4  # datasets, each with its columns. More get one line together
_DETAILS_SHOWN = 8
_Quote = Callable[[str], str]


def as_text(diff: Diff) -> str:
    lines = []
    for one, copies in _folded(diff):
        mark = "  BREAKING" * one.breaking + " (assumed)" * one.assumed
        lines.append(f"{one.change:<8} {_name(one)}{mark}" + f"  ({_place(one)})" * bool(one.file))
        lines += (f"    {line}" for line in _notes(one, copies, str))
    lines += (f"error    {_place(one)}: {one.message}  BREAKING" for one in diff.errors)
    lines += (f"unchecked {_place(one)}: {one.message}" for one in diff.unchecked)
    return "".join(printable(line) + "\n" for line in (*lines, *[""] * bool(lines), _summary(diff, str)))


def as_markdown(diff: Diff) -> str:
    """What is breaking comes first, so that it is the last to be cut."""
    breaking, others = list[str](), list[str]()
    for one, copies in _folded(diff):
        title = f"Breaking{' (assumed)' * one.assumed}: {one.change}" if one.breaking else one.change.title()
        head = f"- **{title}** {_code(_name(one))}" + f" in {_code(_place(one))}" * bool(one.file)
        (breaking if one.breaking else others).append(
            f"{head}\n" + "".join(f"  - {line}\n" for line in _notes(one, copies, _code))
        )
    breaking += (
        f"- **Breaking: error** in {_code(_place(one))}: {_code(shortened(one.message, 400))}\n" for one in diff.errors
    )
    unchecked = [f"- {_code(_place(one))}: {_code(shortened(one.message, 400))}\n" for one in diff.unchecked]
    sections = {"": breaking, "### Not checked\n\n": unchecked, "### Other changes\n\n": others}
    sections = {"": others} if diff.ok else sections
    text = f"## Lineage: {_verdict(diff)}\n\n{_summary(diff, _code)}\n"
    room, left = MARKDOWN_LIMIT - len(text.encode()), sum(map(len, sections.values()))
    for heading, blocks in sections.items():
        for number, block in enumerate(blocks):
            block = block if number else f"\n{heading}{block}"
            if (room := room - len(block.encode())) < 0:
                return text + f"\n{left:,} more did not fit. `--format json` lists them.\n"
            text, left = text + block, left - 1
    return text


def as_annotations(diff: Diff) -> str:
    """Return workflow commands, which GitHub Actions shows on the lines of a pull request."""
    errors = []
    for one, copies in (pair for pair in _folded(diff) if pair[0].breaking):
        title = f"Breaking{' (assumed)' * one.assumed}: {one.change} {_name(one)}"
        errors.append(_command("error", one, title, "\n".join(map(printable, _notes(one, copies, str)))))
    errors += (_command("error", one, "Breaking", printable(one.message)) for one in diff.errors)
    for one, _ in _folded(diff):
        state = "is removed" if one.change == "removed" else f"has changed: {one.details[0]}" if one.details else ""
        for need in (need for need in one.needs if need.direct and need.file):
            verb = "is assumed to need" if need.assumed else "needs"
            message = f"{_subject(need, str) or 'This'} {verb} {_name(one)}, which {state}."
            errors.append(_command("error", need, f"Needs {_name(one)}", printable(message[0].upper() + message[1:])))
    warnings = [_command("warning", one, "Not checked", printable(one.message)) for one in diff.unchecked]
    left = len(errors[_ANNOTATIONS:]) + len(warnings[_ANNOTATIONS:])
    summary = printable(_summary(diff, str)) + f" {left:,} more annotations did not fit." * bool(left)
    notice = [_command("notice", None, f"Lineage: {_verdict(diff)}", summary)] * bool(diff.changes or not diff.ok)
    return "".join((*errors[:_ANNOTATIONS], *warnings[:_ANNOTATIONS], *notice))


def as_rows(diff: Diff) -> str:
    fields = ["change", "namespace", "dataset", "column", "breaking", "details", "breaks"]
    rows = [
        [*row, "; ".join(node.name for node in one.downstream), one.assumed, one.file, one.line]
        for row, one in zip(rows_of(diff.changes, fields), diff.changes, strict=True)
    ]
    for kind, remarks in (("error", diff.errors), ("unchecked", diff.unchecked)):
        rows += (
            [kind, None, None, None, kind == "error", one.message, None, None, None, one.file, one.line]
            for one in remarks
        )
    return as_csv([*fields, "downstream", "assumed", "file", "line"], rows)


FORMATS: dict[str, Callable[[Diff], str]] = {
    "text": as_text,
    "json": as_json,
    "csv": as_rows,
    "markdown": as_markdown,
    "github": as_annotations,
}


def _command(level: str, where: Difference | Need | Remark | None, title: str, message: str) -> str:
    def escaped(text: str, marks: str) -> str:
        return "".join(f"%{ord(character):02X}" if character in marks else character for character in text)

    properties = {"file": where and where.file, "line": where and where.line, "title": shortened(printable(title), 200)}
    listed = ",".join(name + "=" + escaped(str(value), "%\r\n:,") for name, value in properties.items() if value)
    return f"::{level} {listed}::" + escaped(message, "%\r\n") + "\n"


def _code(text: str) -> str:
    """Nothing inside a code span is markup."""
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " * (len(fence) > 1)
    return f"{fence}{padding}{printable(text)}{padding}{fence}"


def _name(one: Difference) -> str:
    return f"{one.namespace}:" * (one.namespace != "default") + full_name(one.dataset, one.column, False)


def _place(one: Difference | Need | Remark) -> str:
    return f"{one.file}:{one.line}" if one.line else one.file or ""


def _folded(diff: Diff) -> list[tuple[Difference, list[Difference]]]:
    """Return the changes, each with those that a `*` makes of it."""
    listed = {(one.change, full_name(one.dataset, one.column, False)) for one in diff.changes if not one.cause}
    copies = defaultdict(list)
    for one in diff.changes:
        copies[one.change, one.cause].append(one)
    own = (one for one in diff.changes if (one.change, one.cause) not in listed)
    return [(one, copies[one.change, full_name(one.dataset, one.column, False)]) for one in own]


def _verdict(diff: Diff) -> str:
    if not diff.breaking:
        return "not checked in full" if diff.unchecked else "nothing breaks"
    is_assumed = not diff.errors and all(one.assumed for one in diff.changes if one.breaking)
    return "breaking changes" + ", if what is assumed holds" * is_assumed


def _summary(diff: Diff, quote: _Quote) -> str:
    changes = [one for one, _ in _folded(diff)]
    counts = Counter(one.change for one in changes)
    parts = [f"{counts[change]:,} {change}" for change in ("removed", "changed", "added") if counts[change]]
    breaking, assumed = sum(one.breaking for one in changes), sum(one.assumed for one in changes)
    if breaking or (parts and diff.ok):
        parts.append(f"{breaking:,} breaking" + f" ({assumed:,} assumed)" * bool(assumed))
    parts += [counted(len(diff.errors), "breaking error")] * bool(diff.errors)
    parts += [f"{counted(len(diff.unchecked), 'place')} not checked"] * bool(diff.unchecked)
    return f"From {quote(diff.before)} to {quote(diff.after)}: {', '.join(parts) or 'no change in lineage'}."


def _listed(names: list[str], quote: _Quote) -> str:
    rest = len(names) - _NAMES_SHOWN
    return ", ".join(map(quote, names[:_NAMES_SHOWN])) + f" and {rest:,} more" * (rest > 0)


def _subject(need: Need, quote: _Quote) -> str:
    return f"the {need.kind} {quote(need.name)}" if need.name else ""


def _notes(one: Difference, copies: list[Difference], quote: _Quote) -> Iterator[str]:
    yield from (quote(shortened(detail, 160)) for detail in one.details[:_DETAILS_SHOWN])
    if one.details[_DETAILS_SHOWN:]:
        yield f"and {counted(len(one.details) - _DETAILS_SHOWN, 'more detail')}"
    if copies:
        yield f"so also {one.change}: {_listed([_name(copy) for copy in copies], quote)}"
    for need in one.needs[:_NEEDS_SHOWN]:
        subject, place = _subject(need, quote), quote(_place(need) or need.job)
        what = f"{subject}, {place}" if subject else place
        yield f"{'needed by' if need.direct else 'and through that by'} {what}" + " (assumed)" * need.assumed
    if one.needs[_NEEDS_SHOWN:]:
        yield f"and by {len(one.needs) - _NEEDS_SHOWN:,} more"
    if one.change == "removed" and not one.breaking:
        return  # what it fed has changed too, and is listed
    reached: defaultdict[str, list[str]] = defaultdict(list)
    for node in (node for node in one.downstream if node.via == "data"):
        reached[node.dataset] += [node.column] if node.column else []
    if len(reached) > _FED_SHOWN:
        yield f"feeds {_listed(list(reached), quote)}"
    for dataset, columns in reached.items() if len(reached) <= _FED_SHOWN else ():
        yield f"feeds {quote(dataset)}" + f": {_listed(columns, quote)}" * bool(columns and one.column)
    if controlled := [*dict.fromkeys(node.dataset for node in one.downstream if node.dataset not in reached)]:
        yield f"controls {_listed(controlled, quote)}"
