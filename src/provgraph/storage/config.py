"""`store.toml`, which says where a store's log and graphs are when they are not in its folder."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qs, urlsplit

from provgraph.model.errors import InputError, StoreError

CONFIGURATION_FILE = "store.toml"
_KEYS: dict[str, dict[str, tuple[type, ...]]] = {
    "log": {"url": (str,)},
    "graphs": {"url": (str,), "update_url": (str,), "timeout": (int, float), "retries": (int,)},
}


class Engine(NamedTuple):
    """The addresses and request limits of a remote SPARQL engine."""

    url: str
    update_url: str
    timeout: float = 60
    retries: int = 3


class Configuration(NamedTuple):
    """Where a store's log and graphs are. None means the store's folder."""

    log: str | None = None
    graphs: Engine | None = None


def read_configuration(folder: Path) -> Configuration:
    path = folder / CONFIGURATION_FILE
    if not path.is_file():
        return Configuration()
    import tomllib

    from provgraph.readers.files.text import decode

    try:
        return configuration_from(tomllib.loads(decode(path.read_bytes())))
    except (ValueError, InputError, RecursionError) as error:
        raise StoreError(f"{path}: {str(error).rstrip('.')}.") from None


def configuration_from(tables: Mapping[str, Any]) -> Configuration:
    """Validate the tables of `store.toml`, or raise ValueError. No message repeats a URL, which may hold a password."""
    for name, table in tables.items():
        if name not in _KEYS or not isinstance(table, dict):
            raise ValueError(f'"{name}" is not a known table. Use [log] or [graphs]')
        for key, value in table.items():
            if key not in _KEYS[name]:
                raise ValueError(f'[{name}] has no key "{key}". It takes: {", ".join(_KEYS[name])}')
            if type(value) not in _KEYS[name][key]:
                raise ValueError(f"{key} in [{name}] must be {'text' if 'url' in key else 'a number'}")
        if "url" not in table:
            raise ValueError(f"[{name}] needs a url")
    log = tables["log"]["url"] if "log" in tables else None
    if log is not None:
        _check_url(log, ("postgresql", "postgres"), "the log", "PGPASSWORD or ~/.pgpass")
    engine = Engine(**{"update_url": tables["graphs"]["url"], **tables["graphs"]}) if "graphs" in tables else None
    if engine:
        for url in (engine.url, engine.update_url):
            _check_url(url, ("http", "https"), "the graphs", "PROVGRAPH_GRAPHS_USER and PROVGRAPH_GRAPHS_PASSWORD")
            if not urlsplit(url).hostname or urlsplit(url).port == 0 or not url.isascii() or " " in url:
                raise ValueError("The address of the graphs needs a host, and no spaces or letters outside ASCII")
        if not 0 < engine.timeout <= 86400 or not 0 <= engine.retries <= 20:
            raise ValueError("timeout must be above 0 and at most 86400, and retries from 0 to 20")
    return Configuration(log, engine)


def _check_url(url: str, schemes: tuple[str, ...], what: str, password_advice: str) -> None:
    parts = urlsplit(url)
    if parts.scheme not in schemes or not url.startswith(f"{parts.scheme}://"):
        raise ValueError(f"The address of {what} must start with {schemes[0]}://")
    if parts.password is not None or "password" in parse_qs(parts.query):
        raise ValueError(f"The address of {what} holds a password. Leave it out, and use {password_advice}")


def write_configuration(folder: Path, configuration: Configuration) -> None:
    import tomli_w

    tables: dict[str, Any] = {"log": {"url": configuration.log}} if configuration.log else {}
    tables |= {"graphs": configuration.graphs._asdict()} if configuration.graphs else {}
    draft = folder / f"{CONFIGURATION_FILE}.new"
    draft.write_text(tomli_w.dumps(tables), encoding="utf-8")
    replace_atomically(draft, folder / CONFIGURATION_FILE)


def replace_atomically(draft: Path, path: Path) -> None:
    """Replace a file with a draft atomically. The change is on disk when this returns."""
    with draft.open("rb+") as file:
        os.fsync(file.fileno())
    draft.replace(path)
    if os.name == "posix":
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
