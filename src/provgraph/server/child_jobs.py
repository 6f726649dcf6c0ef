"""Work on a space that runs in a sandbox. The child process opens the store for itself."""

import shutil
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from starlette.responses import Response

from provgraph.api.hosting.loans import Head, borrowed_space
from provgraph.api.space import Space, open
from provgraph.model.current_user import authenticated_user
from provgraph.server.responses import result_response
from provgraph.server.sandbox import ask_server

_T = TypeVar("_T")


def as_user(folder: Path, name: str, user: str, work: Callable[[Space], _T]) -> _T:
    """Open a space, and do some work on it in a user's name."""
    authenticated_user.set(user)
    with open(folder, name) as space:
        return work(space)


def as_borrower(folder: Path, name: str, user: str, head: Head, work: Callable[[Space], _T]) -> _T:
    """Read a space in a user's name, as of a head or later, through the server's graphs if it has them open."""
    authenticated_user.set(user)
    with borrowed_space(folder, name, head, ask_server) as space:
        return work(space)


def call_method(method: str, args: tuple[Any, ...], kwargs: Mapping[str, Any], whole: bool, space: Space) -> Response:
    """Call a method of a space. The result is serialised here, as text reaches the server far faster than objects."""
    return result_response(getattr(space, method)(*args, **kwargs), whole)


def export(target: Path, options: Mapping[str, Any], space: Space) -> tuple[Path, str]:
    """Export a space, and return the file and any warnings. An export that is a folder is zipped."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        space.export(target, **options)
    if target.is_dir():
        target = Path(shutil.make_archive(str(target), "zip", target))
    return target, " ".join(str(warning.message) for warning in caught if warning.category is UserWarning)
