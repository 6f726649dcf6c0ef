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

    @cache
    def earlier(project: str) -> Results:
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
        store.log().keep_statement_results(store.space_id(), changed)


def _key(project: str) -> str:
    return f"dbt/{digest(project)}"
