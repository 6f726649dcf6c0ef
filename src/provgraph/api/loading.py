"""The methods of a space that read files into it."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from provgraph.api.access import Access
from provgraph.model.bundled import bundled
from provgraph.model.lineage import Settings, options_from
from provgraph.model.load_report import LoadReport, ParseReport
from provgraph.model.names import DEFAULT_NAMESPACE

if TYPE_CHECKING:
    from provgraph.ingest.kept_options import Asked

_Path = str | os.PathLike[str]


class Loading(Access):
    def load(
        self,
        *paths: _Path | Iterable[_Path],
        dialect: str | None = None,
        namespace: str | None = None,
        default_schema: str | None = None,
        encoding: str | None = None,
        variables: Mapping[str, object] | None = None,
        target: str | None = None,
        rules: _Path | Iterable[Mapping[str, Any]] | None = None,
        options: Mapping[str, Any] | None = None,
        reset: bool = False,
        workers: int | None = None,
        progress: Callable[[int, int, str], None] | None = None,
    ) -> LoadReport:
        """Read files and folders. A file that cannot be read is reported, and raises nothing.

        A file that has left a folder is retired. Options that are left out keep their stored values, unless `reset`.
        `target` names the table of a bare SELECT from its file's path, as in `mart.{stem}`.
        `rules` is a TOML file of preprocessing rules, or its tables as dictionaries.
        `options` are for particular formats, such as the column map of a mapping sheet.
        `workers` is the number of processes that parse: by default one, and for a large load one for each core.
        `progress` is called with the files done, their total (0 while storing), and what is being worked on.
        """
        # A lookup must not wait for the parsers' imports.
        from provgraph.ingest.load import load

        flat = [Path(path) for some in paths for path in ([some] if isinstance(some, str | os.PathLike) else some)]
        asked = asked_for(dialect, namespace, default_schema, encoding, variables, target, rules, options, reset)
        return load(self._store, flat, asked, progress or (lambda *_: None), workers)

    def report(self, job: str | None = None) -> ParseReport:
        """How the latest reading of each file fared, or of one file, statement by statement."""
        from provgraph.ingest.parse_report import parse_report

        with self._store.reading() as snapshot:
            return parse_report(snapshot, job)

    def load_demo(self) -> LoadReport:
        """Load the sample warehouse, into the namespace `demo`."""
        from provgraph.ingest.load import load_demo

        return load_demo(self._store, bundled("data"))


def asked_for(
    dialect: str | None = None,
    namespace: str | None = None,
    default_schema: str | None = None,
    encoding: str | None = None,
    variables: Mapping[str, object] | None = None,
    target: str | None = None,
    rules: _Path | Iterable[Mapping[str, Any]] | None = None,
    options: Mapping[str, Any] | None = None,
    reset: bool = False,
) -> "Asked":
    from provgraph.ingest.kept_options import Asked
    from provgraph.readers.sql.preprocess.rules import read_rules, rules_from, variables_from

    settings = Settings(
        DEFAULT_NAMESPACE if namespace is None else namespace,
        dialect.lower() if dialect else None,
        default_schema or None,
        encoding or None,
        variables_from(variables or {}),
        read_rules(Path(rules)) if isinstance(rules, str | os.PathLike) else rules_from(rules or ()),
        options_from(options or {}),
        target=target or None,
    )
    return Asked(settings, namespace is not None, reset)
