"""Templates that other loaded files include or extend. Their SQL counts in those files, and not on its own."""

import posixpath
import re
from collections.abc import Iterator

from provgraph.model.lineage import Definition, Reading
from provgraph.model.names import Column, Name, fact_name
from provgraph.model.schemas import Catalog
from provgraph.readers.files.companions import Answers
from provgraph.readers.files.text import decode
from provgraph.readers.registry import Source

_TAG = re.compile(r"""\{%[-+]?\s*(include|extends|import|from)\s+["']([^"'\n]+)["']""")
_SHOWN = 3


def _fact(namespace: str, job: str) -> Name:
    return fact_name(namespace, "part", posixpath.normpath(job))


def part_facts(text: str, source: Source, templates: Answers) -> Iterator[Definition]:
    """Yield a fact for each of the templates that a run has read, unless it only imports that one's macros."""
    found = {path: content for files in templates.values() for path, content in files.items()}
    texts = [text, *(decode(content, source.settings.encoding) for content in found.values())] if found else []
    tags = [(tag, posixpath.basename(name).casefold()) for one in texts for tag, name in _TAG.findall(one)]
    for path in found:
        own = {tag for tag, name in tags if name == posixpath.basename(path).casefold()}
        if not own or own - {"import", "from"}:
            part = _fact(source.settings.namespace, posixpath.join(posixpath.dirname(source.job), path))
            yield Definition(part, "add", (Column(source.job, "extends" if "extends" in own else ""),))


def unless_part(reading: Reading, source: Source, catalog: Catalog) -> Reading:
    """Return the reading, or one without lineage if the file is only a part of others.

    An included query that stands for a table, by its path or by `--target`, is more than a part.
    """
    wholes = catalog.shape(_fact(source.settings.namespace, source.job)).columns
    if not wholes:
        return reading
    is_table = any(name.dataset[0] for one in reading.processes if one.operation == "SELECT" for name in one.targets)
    if is_table and not any(whole.name for whole in wholes):
        return reading
    more = f" and {len(wholes) - _SHOWN} more" if len(wholes) > _SHOWN else ""
    note = f"It is read as part of {', '.join(whole.key for whole in wholes[:_SHOWN])}{more}."
    return Reading("success", reading.dialect, notes=(note,))
