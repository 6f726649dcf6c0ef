"""Finds which of a task's variables fill names before it has run, so that its set-up file can hold their values."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from provgraph.ingest.discover import Found
from provgraph.ingest.plan import quietly
from provgraph.ingest.read_file import Input, read_input
from provgraph.ingest.tasks.sources import entries_of
from provgraph.lineage.catalog.space_catalog import SpaceCatalog
from provgraph.model.current_user import authenticated_user
from provgraph.model.errors import ProvgraphError
from provgraph.model.lineage import Settings
from provgraph.model.tasks import Task
from provgraph.readers.redaction import values_in_names, variables_in

_FILES_PER_VARIABLE = 3


def probed_names(task: Task, settings: Settings, root: Path) -> set[tuple[str, str]]:
    """Return the variables that are part of a name in the first few files that mention them.

    Nothing is read in a server's own process, from a live database, or where a language model would be asked.
    """
    variables = variables_in(settings)
    if not variables or authenticated_user.get() or task.is_live or any(one.type == "model" for one in settings.rules):
        return set()
    found: set[tuple[str, str]] = set()
    task = replace(task, source=os.path.normpath(root / task.source))  # the store's own folder may not be there yet
    unbound = replace(settings, forced_binding=False)  # which would fail every file, as no table is known here
    with suppress(ProvgraphError):  # the source need not be there yet
        files = [entry for entry in entries_of(task, unbound, root, quietly) if isinstance(entry, Found)]
        for name, value in variables:
            mentioning = [file for file in files if name.lower().encode() in file.source.content.lower()]
            for file in mentioning[:_FILES_PER_VARIABLE]:
                if (name, value) not in found:
                    outcome = read_input(Input(file.reader, file.source), SpaceCatalog({}))
                    found |= values_in_names(outcome.reading, file.source, outcome.companions)
    return found
