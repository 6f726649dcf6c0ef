"""A space on a server. It has a space's methods, and says of each that it cannot offer that it is local only."""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, wraps
from pathlib import Path
from typing import Any, BinaryIO, NoReturn

import pyoxigraph as ox

from provgraph.api.client import wire
from provgraph.api.client.calls import CALLS, Call
from provgraph.api.client.connection import Connection
from provgraph.api.client.recorder import RemoteRecorder
from provgraph.api.rows import Rows
from provgraph.api.space import Space
from provgraph.model.errors import ProvgraphError, UsageError
from provgraph.model.load_report import LoadReport
from provgraph.storage import location
from provgraph.storage.oxigraph import Solutions

_Path = str | os.PathLike[str]

# The methods that are not named like their commands.
_IN_WORDS = {
    "apply_setup": "Applying a set-up file",
    "diff_folder": "Comparing a folder",
    "import_terms": "Importing terms",
}


class RemoteSpace(Space):
    def __init__(self, url: str, space: str | None, token: str | None) -> None:
        named = space or os.environ.get("PROVGRAPH_SPACE")
        self._named = location.space_name(named) if named else None  # else it is the server's default
        self._connection = Connection(url, self._named, token)
        self._recorder = RemoteRecorder(self._connection)  # type: ignore[assignment]

    def __repr__(self) -> str:
        return f"<Space {self._named or 'default'} at {self._connection.url}>"

    @cached_property
    def _about(self) -> dict[str, Any]:
        return dict(self._connection.json("GET", "me", in_space=False))

    @property
    def name(self) -> str:
        return self._named or self._about["default_space"] or "default"

    @property
    def folder(self) -> None:
        return None

    @property
    def _store(self) -> NoReturn:  # type: ignore[override]
        raise self._local_only("This")

    def _local_only(self, what: str) -> ProvgraphError:
        return ProvgraphError(
            f"{what} works only on a store's folder, and not through the server at {self._connection.url}. "
            "Run it on that machine."
        )

    def space_names(self) -> list[str]:
        return list(self._connection.json("GET", "me", in_space=False)["spaces"])

    def close(self) -> None:
        self._recorder.flush()

    def query(
        self,
        sparql: str | None = None,
        *,
        template: str | None = None,
        parameters: Mapping[str, object] | None = None,
        scope: str = "all",
        partial: bool = False,
    ) -> Rows:
        self._recorder.flush()
        asked = {"sparql": sparql, "template": template, "parameters": parameters, "scope": scope, "partial": partial}
        accept = "application/sparql-results+json, application/n-triples"
        with self._connection.response("POST", "query", asked, accept) as response:
            content, headers = response.read(), response.headers
        solutions = _solutions(content, headers.get_content_type())
        return Rows(solutions, wire.TRUNCATED in headers, headers.get(wire.ORIGIN, ""))

    def load(self, *paths: _Path | Iterable[_Path], **options: Any) -> LoadReport:
        from provgraph.api.client.uploading import upload

        inspect.signature(Space.load).bind(self, **options)
        flat = [Path(path) for some in paths for path in ([some] if isinstance(some, str | os.PathLike) else some)]
        return upload(self._connection, self._about["limits"]["body_mb"], flat, **options)

    def export(self, target: _Path | BinaryIO, format: str | None = None, **options: Any) -> None:
        from provgraph.api.client.downloading import download

        self._recorder.flush()
        if (query := options.pop("query", None)) is not None:
            if any(map(options.get, ("job", "as_of", "platforms", "certain"))):
                raise UsageError("Through a server, the export of a query takes only a scope and a base.")
            self.query(query, scope=options.get("scope") or "all").export(target, format, base=options.get("base"))
            return
        download(self._connection, Path(target) if isinstance(target, str | os.PathLike) else target, format, options)


def _solutions(content: bytes, media_type: str) -> Solutions:
    if media_type == "application/n-triples":
        triples = [tuple(quad.triple) for quad in ox.parse(content, ox.RdfFormat.N_TRIPLES, lenient=True)]
        return Solutions("construct", ["subject", "predicate", "object"], list(triples))
    found = ox.parse_query_results(content, ox.QueryResultsFormat.JSON)
    if isinstance(found, ox.QuerySolutions):
        return Solutions("select", [name.value for name in found.variables], [tuple(row) for row in found])
    return Solutions("ask", ["answer"], [(ox.Literal(bool(found)),)])


def _served(call: Call, method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def remote(self: RemoteSpace, *args: Any, **kwargs: Any) -> Any:
        signature, offered = inspect.signature(method), wire.remote_arguments(method, call.fields)
        given: dict[str, Any] = {}
        for name, value in list(signature.bind(self, *args, **kwargs).arguments.items())[1:]:
            parameter = signature.parameters[name]
            if name in wire.SERVERS_OWN or value is parameter.default or parameter.default == str(value) == ".":
                continue
            if parameter.kind is parameter.VAR_KEYWORD and call.fields:
                given |= _with_rules_read(value)
            elif name in offered:
                given[name] = [value] if isinstance(value, str) and wire.takes_only_lists(offered[name][0]) else value
            else:
                raise self._local_only(f"The argument `{name}`")
        self._recorder.flush()
        if wire.hints(method)["return"] is bytes:
            with self._connection.response(call.verb, call.path, given) as response:
                return response.read()
        return wire.revived(wire.hints(method)["return"], self._connection.json(call.verb, call.path, given))

    return remote


def _with_rules_read(fields: dict[str, Any]) -> dict[str, Any]:
    """A rules file is on this machine."""
    if not isinstance(fields.get("rules"), str | os.PathLike):
        return fields
    from provgraph.api.client.uploading import rule_tables

    return fields | {"rules": rule_tables(fields["rules"])}


def _refused(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def local(self: RemoteSpace, *_: Any, **__: Any) -> NoReturn:
        raise self._local_only(_IN_WORDS.get(method.__name__, f"`{method.__name__}`"))

    return local


def _equip() -> None:
    calls = {call.name: call for call in CALLS}
    for name, method in inspect.getmembers(Space, inspect.isfunction):
        if not name.startswith("_") and name not in vars(RemoteSpace) and name != "job":  # which needs only a recorder
            setattr(RemoteSpace, name, _served(calls[name], method) if name in calls else _refused(method))


_equip()
