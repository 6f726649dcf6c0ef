"""Loads a folder in place of the task, or the earlier load, that it is a working copy of."""

import json
import posixpath
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath

from provgraph.index.jobs import JobState
from provgraph.ingest.load import projects_of, snapshot_of
from provgraph.ingest.projects import is_under, places_of
from provgraph.ingest.working_copies.dbt_artifacts import manifest_at
from provgraph.ingest.working_copies.layouts import Layout, for_targets, of_manifests, prefix_of
from provgraph.ingest.working_copies.load_sides import (
    ReadOptions,
    dbt_parts_in,
    has_jobs,
    load_layout,
    programs_in,
    staged,
)
from provgraph.ingest.working_copies.scratch import as_loaded, as_task, scratch_store
from provgraph.lineage.sides import Side, Sides
from provgraph.model.errors import ProvgraphError, UsageError
from provgraph.model.lineage import Settings
from provgraph.readers.files.json import Object
from provgraph.readers.projects.dbt.jobs import project_among
from provgraph.readers.projects.dbt.manifest import artifact_kind
from provgraph.readers.projects.dbt.packages import PROJECT_FILE
from provgraph.readers.registry import readers
from provgraph.storage.store import Store

# A folder to read, with the task or else the loaded folder that it replaces.
Counterpart = tuple[Path, str | None, str]


class StoredSide:
    def __init__(self, store: Store) -> None:
        self._store, self._root = store, store.root()
        self._stored = stored = snapshot_of(store).stored
        self._files = [state for state in stored.live_states() if state.reader in readers()]
        self.tasks = stored.tasks
        self._sources = {
            name: (self._root / one.source).resolve() for name, one in self.tasks.items() if not one.is_live
        }

    def _name_of(self, path: Path) -> str:
        """Return what a load would call a path in the names of jobs."""
        return projects_of(self._stored, self._root).scope_of(places_of([path], self._root)[0], remote=False).name

    def _loaded_under(self, name: str) -> list[JobState]:
        return [one for one in self._files if one.task is None and is_under(one.name, name)]

    def has_loaded(self, path: Path) -> bool:
        return bool(self._loaded_under(self._name_of(path)))

    def with_kept_options(self, options: ReadOptions, layout: Layout) -> ReadOptions:
        """Return the options, completed by those that the same files were loaded or imported with."""
        top, kept = self._name_of(layout.home), {}
        for state in self._files:
            if state.task is None and is_under(state.name, top):
                kept[layout.shown(posixpath.relpath(state.name, top))] = state.settings
            elif (source := self._sources.get(state.task or "")) and state.task:
                path = source / state.name.removeprefix(f"{state.task}/") if source.is_dir() else source
                if path.is_relative_to(layout.home):
                    kept[layout.shown(path.relative_to(layout.home).as_posix())] = state.settings
        kept = {job: replace(one, dialect_is_default=False) for job, one in kept.items()}
        return replace(options, kept=kept, namespaces=self._stored.namespaces)

    @contextmanager
    def sides(self, path: Path, against: str | None, options: ReadOptions) -> Iterator[Sides]:
        """Yield the space before and after loading the path in place of `against`, a task or a loaded folder."""
        if manifest_at(path) and (manifest := self._stored_manifest(path, against)):
            with self._with_manifest(path, manifest, options) as sides:
                yield sides
            return
        if not path.is_dir():
            raise ProvgraphError(f"{path} is not a folder. Name the folder that it is in.")
        counterparts = list(self._counterparts(path, against))

        def file_of(job: str) -> str:
            folders = ((prefix_of(folder.resolve()), task or name) for folder, task, name in counterparts)
            found = (
                posixpath.join(own, posixpath.relpath(job, top)) for own, top in folders if own and is_under(job, top)
            )
            return next(found, job)

        with scratch_store(self._store) as scratch:
            with scratch.reading() as snapshot:
                before = Side.of(snapshot, "the store", copy=True)
            skipped = [self._read(scratch, one, options) for one in counterparts]
            programs = {job: text for texts, _ in skipped for job, text in texts.items()}
            with scratch.reading() as snapshot:
                after = replace(Side.of(snapshot, str(path)), file_of=file_of)
                before.programs = after.programs = programs  # the store has no copies of them
                before.dbt_parts = after.dbt_parts = {job: text for _, texts in skipped for job, text in texts.items()}
                yield Sides(before, after, is_stored=True)

    def _read(
        self, scratch: Store, counterpart: Counterpart, options: ReadOptions
    ) -> tuple[dict[str, str], dict[str, str]]:
        """Import a folder into the scratch store, and return the programs and parts of dbt projects that it skips."""
        folder, task, name = counterpart
        if task and (options.asked.has_namespace or options.asked.settings != Settings()):
            raise UsageError(f'The task "{task}" has options of its own. Leave out those of `load`.')
        with staged() as stage:
            copy = for_targets(folder.resolve(), dict(self._dbt_targets(task or name)), stage / "after")
            report = (
                as_task(scratch, copy, task) if task else as_loaded(scratch, copy, name, options.asked, options.workers)
            )
        if not task and not has_jobs(report):
            raise ProvgraphError(f"{folder} is not there, or has no file that provgraph reads.")
        return programs_in(report, folder, task or name), dbt_parts_in(report, folder, task or name)

    def _dbt_targets(self, top: str) -> Iterator[tuple[str, Object]]:
        """Yield the path of each stored dbt checkout from a task or a loaded folder, and the target that it had."""
        for state in (
            one for one in self._files if is_under(one.name, top) and posixpath.basename(one.name) == PROJECT_FILE
        ):
            for _, ((_, digest),) in (one for one in state.companions if project_among(one[:1])):
                settings = json.loads(self._store.log().original(self._store.space_id(), digest))
                yield posixpath.relpath(posixpath.dirname(state.name) or ".", top), settings["target"]

    def _stored_manifest(self, path: Path, against: str | None) -> JobState | None:
        """Return the loaded manifest that the path stands for, if there is no doubt which."""
        name, log, space = self._name_of(Path(against or path)), self._store.log(), self._store.space_id()
        real = path.resolve()
        tasks = (
            [against]
            if against
            else [task for task, source in self._sources.items() if source in (real, *real.parents, manifest_at(real))]
        )
        files = [one for one in self._files if one.task and one.task in tasks] or self._loaded_under(name)
        files = files or ([] if against else self._files)
        candidates = (one for one in files if one.reader == "dbt" and one.name.lower().endswith(".json"))
        found = [one for one in candidates if artifact_kind(log.original(space, one.content)) == "manifest"]
        return found[0] if len(found) == 1 else None

    @contextmanager
    def _with_manifest(self, path: Path, manifest: JobState, options: ReadOptions) -> Iterator[Sides]:
        """Both are read in place of the stored one, so that their targets and selections may differ."""
        file = PurePosixPath(manifest.name)
        folder = file.parent.parent if file.parent.name == "target" else file.parent
        prefix = str(folder if file.name == "manifest.json" else file.with_suffix(""))
        with staged() as stage, scratch_store(self._store) as scratch:
            (stage / "manifest.json").write_bytes(self._store.log().original(self._store.space_id(), manifest.content))
            layout = of_manifests(path.resolve(), stage / "manifest.json", stage, "" if prefix == "." else prefix)
            options = replace(options, kept={layout.shown("target/manifest.json"): manifest.settings}, only="dbt")
            with load_layout(scratch, layout, ("the store", str(path)), options) as sides:
                yield sides

    def _counterparts(self, folder: Path, against: str | None) -> Iterator[Counterpart]:
        if against is not None:
            yield (folder, against, "") if against in self.tasks else (folder, None, self._name_of(Path(against)))
            return
        here, name = folder.resolve(), self._name_of(folder)
        own = {
            task: source
            for task, source in self._sources.items()
            if self.tasks[task].kind != "openlineage" and (source.is_relative_to(here) or here.is_relative_to(source))
        }
        yield from ((source, task, "") for task, source in own.items())
        loaded = self._loaded_under(name)
        if own:  # the folder as a whole would take in the tasks' files a second time
            parents = {PurePosixPath(one.name).parent for one in loaded}
            outermost = sorted(str(one) for one in parents if not parents.intersection(one.parents))
            yield from ((folder / posixpath.relpath(one, name), None, one) for one in outermost)
        elif loaded:
            yield folder, None, name
        else:
            yield _likeliest(folder, self._files)


def _likeliest(folder: Path, files: list[JobState]) -> Counterpart:
    """The one task or loaded folder most of whose files are in this folder too, as in another checkout."""
    found: Counter[tuple[str | None, str]] = Counter()
    sizes: Counter[tuple[str | None, str]] = Counter()
    for one in files:
        path = PurePosixPath(one.name)
        for parent in [PurePosixPath(one.task)] if one.task else path.parents:
            sizes[one.task, str(parent)] += 1
            found[one.task, str(parent)] += (folder / path.relative_to(parent)).is_file()
    fitting = [key for key, count in found.most_common() if count * 2 >= sizes[key]]
    if not fitting or (fitting[1:] and found[fitting[0]] == found[fitting[1]]):
        raise UsageError(
            f"It is not clear which task or loaded folder {folder} is a copy of. "
            "Name that, or a git revision, with --against."
        )
    return folder, *fitting[0]
