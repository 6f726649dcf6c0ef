"""`diff PATH --against OTHER`: works out what OTHER is, and compares the two without storing either."""

from contextlib import closing
from pathlib import Path

from provgraph.index.update import INDEXER
from provgraph.model.errors import ProvgraphError, UsageError
from provgraph.model.quality import Diff
from provgraph.quality.diff import sides as layouts
from provgraph.quality.diff.artifacts import manifest_at
from provgraph.quality.diff.git import GitError, Repository
from provgraph.quality.diff.reading import Reader, compare_sides, staged
from provgraph.quality.diff.sides import Sides
from provgraph.quality.diff.stored_side import StoredSide
from provgraph.readers.projects.dbt.packages import PROJECT_FILE
from provgraph.storage.store import Store


def diff_path(store: Store | None, path: Path, against: str | None, reader: Reader) -> Diff:
    """A task or a loaded folder is compared as it is stored. Any other side takes only options from the store."""
    if not path.exists():
        raise ProvgraphError(f"{path}: there is no such file or folder.")
    stored = StoredSide(store) if store and store.exists() else None
    if against is None:
        if stored is None:
            raise UsageError(f"No store is here to compare {path} with. Name the other side, as in --against main.")
        return stored.diff(path, None, reader)
    real, other = path.resolve(), Path(against).resolve()
    repository, commit, trouble = _revision(real, against)
    is_path = bool(against) and other.exists() and not (commit and other != real and other.is_relative_to(real))
    if stored and (against in stored.tasks or ((is_path or not commit) and stored.has_loaded(other))):
        return stored.diff(path, against, reader)
    if is_path and commit:
        raise UsageError(f'"{against}" is both a path and a git revision. Write ./{against}, or {against}~0.')
    with staged() as stage, closing(Store(None, "default", INDEXER)) as scratch:
        if is_path:
            sides = _of_paths(real, other, stage)
        elif repository and commit:
            base = repository.merge_base(commit, against)
            sides = _of_revision(real, repository, base, stage)
            against += f" at {base[:7]}" * (base != commit)
        else:
            raise UsageError(f'"{against}" is no task, folder, file or git revision. {trouble}')
        return compare_sides(
            scratch, sides, (against, str(path)), stored.with_kept_options(reader, sides) if stored else reader
        )


def _revision(path: Path, name: str) -> tuple[Repository | None, str | None, str]:
    """Return the path's repository and the commit of that name, or else why there is none."""
    try:
        repository = Repository.around(path)
        return repository, repository.commit(name), repository.advice()
    except GitError as error:
        return None, None, f"git says of {path}: {error}"


def _of_paths(path: Path, other: Path, stage: Path) -> Sides:
    manifests = [manifest_at(one) for one in (path, other)]
    if any(manifests):
        if all(
            manifest or (one / PROJECT_FILE).is_file() for manifest, one in zip(manifests, (path, other), strict=True)
        ):
            return layouts.of_manifests(path, other, stage)
        raise UsageError("A dbt manifest can be compared only with another, or with the folder of a dbt project.")
    if path.is_dir() != other.is_dir():
        raise UsageError("A folder cannot be compared with a file, unless that is a dbt manifest.")
    return layouts.of_folders(path, other, stage) if path.is_dir() else layouts.of_files(path, other, stage)


def _of_revision(path: Path, repository: Repository, commit: str, stage: Path) -> Sides:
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
