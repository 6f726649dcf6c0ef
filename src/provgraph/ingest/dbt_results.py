"""Keeps what dbt's templates have declared from one load to the next, as that is most of finding a project's jobs."""

import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache

from provgraph.readers.projects.dbt.template_results import Results, reusing
from provgraph.readers.registry import edition_of
from provgraph.records.terms import digest
from provgraph.storage.store import Store


@contextmanager
def reusing_dbt_results(store: Store) -> Iterator[None]:
    """Reuse the store's results in the block, and then keep the new ones. Any pruning erases them."""
    epochs: list[int] = []  # of the space, when each project was found

    @cache
    def earlier(project: str) -> Results:
        epochs.append(store.log().epoch(store.space_id()) if store.exists() else 0)
        with suppress(zlib.error, ValueError, TypeError):  # there are none, or they are damaged
            packed = store.log().statement_results(store.space_id(), _key(project)) if store.exists() else b""
            edition, results = json.loads(zlib.decompress(packed))
            return dict(results) if edition == edition_of("dbt") else {}
        return {}

    with reusing(earlier) as kept:
        yield
    changed = {
        _key(project): zlib.compress(json.dumps([edition_of("dbt"), results]).encode())
        for project, results in kept.items()
        if results != earlier(project)
    }
    if changed and store.exists() and not store.backends.is_read_only:
        log, space = store.log(), store.space_id()
        # Under the lock, or they could outlast the pruning or deletion of the revisions that they belong to.
        with store.backends.locked(space, exclusive=False, everywhere=True):
            if space in log.spaces().values() and log.epoch(space) == epochs[0]:
                log.keep_statement_results(space, changed)


def _key(project: str) -> str:
    return f"dbt/{digest(project)}"
