"""Changes a throw-away copy of the index, so that it shows an earlier time or another naming."""

import json
from collections.abc import Collection
from datetime import datetime

from provgraph.index.canonical_names import Naming
from provgraph.index.current_graph import Projection
from provgraph.index.renaming import Renaming
from provgraph.index.schema import SPANNED, select
from provgraph.index.write_uses import delete_uses, rename
from provgraph.model.prov import instant
from provgraph.storage.database import Database
from provgraph.storage.replay import GraphChange


def rewind(index: Database, files: Collection[str], when: datetime | int) -> GraphChange:
    """Make some files' rows hold as they did at a time or a log position, and return the change to the graph."""
    positions = dict.fromkeys(files, 0)  # of each file's last revision that held
    for job, since, time in select(index, "SELECT job, since, time FROM job WHERE 1 = 1", "job", files):
        if since <= when if isinstance(when, int) else instant(time) <= when:
            positions[job] = max(positions[job], since)
    projection, later, datasets = Projection(index), [], set()
    query = "SELECT id, job, since, until, dataset FROM dataset_use WHERE 1 = 1"
    for use_id, job, since, until, dataset in select(index, query, "job", positions):
        later += [use_id] if since > positions[job] else []
        datasets |= {dataset} if max(since, until or 0) > positions[job] else set()
    projection.touch(datasets, positions)
    delete_uses(index, later)
    for table in SPANNED:
        index.many(f"DELETE FROM {table} WHERE job = ? AND since > ?", positions.items())
        index.many(f"UPDATE {table} SET until = NULL WHERE job = ? AND until > ?", positions.items())
    return projection.finish()


def is_renamed(index: Database, old: Naming, new: Naming) -> bool:
    """Return whether another naming would change any row, and so needs a copy."""
    if old == new:
        return False
    query = "SELECT written_dataset, written, renamed FROM dataset_use WHERE until IS NULL"
    for dataset, written, renamed in index.rows(query):
        if Renaming([(dataset, json.loads(written))], new).uses.get(dataset) != json.loads(renamed or "null"):
            return True
    return False


def apply_naming(index: Database, old: Naming, new: Naming) -> GraphChange:
    """Put the rows under another naming than the space's own, and return what that changes in the graph."""
    projection = Projection(index)
    rename(index, projection, old, new)
    return projection.finish()
