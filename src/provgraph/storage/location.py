"""Resolves the store and the space from arguments, the environment and the working folder."""

import os
import re
from pathlib import Path

from provgraph.model.errors import UsageError

DEFAULT_FOLDER = ".provgraph"
MEMORY = ":memory:"


def server_address(path: str | os.PathLike[str] | None) -> str | None:
    """Return the URL of the server that is given as the store, or None for a local store."""
    path = path or os.environ.get("PROVGRAPH_STORE")
    return path if isinstance(path, str) and path.lower().startswith(("http://", "https://")) else None


def store_folder(path: str | os.PathLike[str] | None) -> Path | None:
    """Return the store's folder, or None for a store in memory. The default is the nearest `.provgraph` upwards."""
    path = path or os.environ.get("PROVGRAPH_STORE")
    if path == MEMORY:
        return None
    if isinstance(path, str) and re.match(r"\w\w+://", path):
        raise UsageError(f"{path} is an address, but a store is a folder.")
    if path:
        return Path(path).expanduser().absolute()
    here = Path.cwd()
    candidates = (folder / DEFAULT_FOLDER for folder in (here, *here.parents))
    return next((candidate for candidate in candidates if candidate.is_dir()), here / DEFAULT_FOLDER)


def space_name(name: str | None) -> str:
    name = name or os.environ.get("PROVGRAPH_SPACE") or "default"
    if not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise UsageError(
            f"{name!r} is not a valid name for a space. Use up to 64 letters, digits, dots, hyphens and underscores."
        )
    return name


def template_folders(store: Path | None) -> list[Path]:
    """Return the folders that hold users' query templates."""
    listed = [Path(folder) for folder in os.environ.get("PROVGRAPH_TEMPLATES", "").split(os.pathsep) if folder]
    return [*([store / "queries"] if store else []), *listed]
