"""`diff PATH --against OTHER`: works out what OTHER is, and loads the two sides without storing either."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from functools import partial
from pathlib import Path

from provgraph.ingest.working_copies import layouts
from provgraph.ingest.working_copies.dbt_artifacts import manifest_at
from provgraph.ingest.working_copies.git import GitError, Repository
from provgraph.ingest.working_copies.layouts import Layout
from provgraph.ingest.working_copies.load_sides import ReadOptions, load_layout, staged
from provgraph.ingest.working_copies.scratch_store import ScratchStore
from provgraph.ingest.working_copies.stored_side import StoredSide
from provgraph.lineage.sides import Sides
from provgraph.model.errors import ProvgraphError, UsageError
from provgraph.readers.projects.dbt.packages import PROJECT_FILE
from provgraph.storage.store import Store


def sides_of(
    store: Store | None, path: Path, against: str | None, options: ReadOptions
) -> AbstractContextManager[Sides]:
    """Return a context in which both sides are loaded.

    A task or a loaded folder is taken as it is stored. Any other side takes only its options from the store.
    """
    if not path.exists():
        raise ProvgraphError(f"{path}: there is no such file or folder.")
    stored = StoredSide(store) if store and store.exists() else None
    if against is None:
        if stored is None:
            raise UsageError(f"There is no store to compare {path} with. Name the other side, as in --against main.")
        return stored.sides(path, None, options)
    real, other = path.resolve(), Path(against).resolve()
    repository, commit, advice = _revision(real, against)
    is_path = bool(against) and other.exists() and not (commit and other != real and other.is_relative_to(real))
    if stored and (against in stored.tasks or ((is_path or not commit) and stored.has_loaded(other))):
        return stored.sides(path, against, options)
    if is_path and commit:
        raise UsageError(f'"{against}" is both a path and a git revision. Write ./{against}, or {against}~0.')
    if is_path:
        return _from_files(partial(_of_paths, real, other), (against, str(path)), options, stored)
    if not (repository and commit):
        raise UsageError(f'"{against}" is not a task, folder, file or git revision. {advice}')
    base = repository.merge_base(commit, against)
    label = against if base == commit else f"{against} at {base[:7]}"
    return _from_files(partial(_of_revision, real, repository, base), (label, str(path)), options, stored)


@contextmanager
def _from_files(
    lay_out: Callable[[Path], Layout], labels: tuple[str, str], options: ReadOptions, stored: StoredSide | None
) -> Iterator[Sides]:
    """Lay both sides out in a temporary folder, and load them into an empty store in memory."""
    with staged() as stage, closing(ScratchStore()) as scratch:
        layout = lay_out(stage)
        options = stored.with_kept_options(options, layout) if stored else options
        with load_layout(scratch, layout, labels, options) as sides:
            yield sides


def _revision(path: Path, name: str) -> tuple[Repository | None, str | None, str]:
    """Return the path's repository and the commit of that name, or else why there is none."""
    try:
        repository = Repository.around(path)
        return repository, repository.commit(name), repository.advice()
    except GitError as error:
        return None, None, f"git says of {path}: {error}"


def _of_paths(path: Path, other: Path, stage: Path) -> Layout:
    manifests = [manifest_at(side) for side in (path, other)]
    if any(manifests):
        if all(
            manifest or (side / PROJECT_FILE).is_file() for manifest, side in zip(manifests, (path, other), strict=True)
        ):
            return layouts.of_manifests(path, other, stage)
        raise UsageError("A dbt manifest can be compared only with another, or with the folder of a dbt project.")
    if path.is_dir() != other.is_dir():
        raise UsageError("A folder cannot be compared with a file, unless that is a dbt manifest.")
    return layouts.of_folders(path, other, stage) if path.is_dir() else layouts.of_files(path, other, stage)


def _of_revision(path: Path, repository: Repository, commit: str, stage: Path) -> Layout:
    manifest = manifest_at(path)
    if manifest is None:
        return layouts.of_revision(path, repository, commit, stage)
    inside = manifest.relative_to(repository.top).as_posix()
    try:
        repository.extract(commit, [inside], stage / "committed")
    except GitError:
        message = "Compare the project's folder with it, or this manifest with one that was compiled from it."
        raise ProvgraphError(f"That revision does not have {inside}. {message}") from None
    return layouts.of_manifests(manifest, stage / "committed" / inside, stage)
