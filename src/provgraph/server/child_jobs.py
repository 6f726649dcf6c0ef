"""Work on a space that runs in the sandbox. The child opens the store as any local process would."""

import posixpath
import shutil
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from starlette.responses import Response

from provgraph.api.space import Space, open
from provgraph.ingest.projects import FileLocation, Scope
from provgraph.model.current_user import authenticated_user
from provgraph.model.load_report import FileReport, LoadReport
from provgraph.model.users import AccessError
from provgraph.server.responses import answer_response

if TYPE_CHECKING:
    from provgraph.ingest.kept_options import Asked

_T = TypeVar("_T")


def as_user(folder: Path, name: str, user: str, work: Callable[[Space], _T]) -> _T:
    authenticated_user.set(user)
    with open(folder, name) as space:
        return work(space)


def answer(method: str, args: tuple[Any, ...], kwargs: Mapping[str, Any], whole: bool, space: Space) -> Response:
    """As text, which crosses to the server far quicker than many small objects do."""
    return answer_response(getattr(space, method)(*args, **kwargs), whole)


def names(places: list[FileLocation], space: Space) -> dict[str, Any]:
    from provgraph.ingest.uploads import prepared

    return prepared(space._store, places)


def load(
    files: dict[str, bytes],
    beside: dict[str, bytes],
    named: list[str],
    asked: "Asked",
    folders: list[Scope],
    others: list[FileReport] | None,
    curator: bool,
    space: Space,
) -> LoadReport:
    from provgraph.ingest.load import load_contents

    if not curator and (taken := _curated(set(map(posixpath.normpath, files)), space)):
        raise AccessError(f"{taken[0]} holds links or terms, which only a curator may replace.")
    return load_contents(space._store, files, asked, lambda *_: None, named, None, beside, folders, others)


def _curated(names: set[str], space: Space) -> list[str]:
    """Which of some jobs hold a curator's links or terms."""
    from provgraph.ingest.stored_files import stored_in

    if not space._store.exists():
        return []
    with space._reading() as snapshot:
        stored = stored_in(snapshot)
    return sorted(name for name in names if (state := stored.live(name)) and state.reader in ("link", "term"))


def export(target: Path, options: Mapping[str, Any], space: Space) -> tuple[Path, str]:
    """The file, which is an archive if the export is a folder, and what it warned of."""
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always", UserWarning)
        space.export(target, **options)
    if target.is_dir():
        target = Path(shutil.make_archive(str(target), "zip", target))
    return target, " ".join(str(one.message) for one in warned if one.category is UserWarning)
