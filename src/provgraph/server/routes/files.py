"""Files in and out: `load` and `export`. No path that a caller gives is ever opened."""

import binascii
import shutil
import tempfile
from base64 import b64decode
from functools import partial
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import Query
from pydantic import BaseModel, ConfigDict, Field, create_model
from starlette.background import BackgroundTask
from starlette.responses import FileResponse, Response

from provgraph.api.client.wire import WARNING
from provgraph.ingest.projects import FileLocation, Scope
from provgraph.model.errors import UsageError
from provgraph.model.lineage import Settings, options_from
from provgraph.model.load_report import FileReport
from provgraph.model.names import DEFAULT_NAMESPACE
from provgraph.server import child_jobs, permissions
from provgraph.server.arguments import arguments_model
from provgraph.server.responses import json_response
from provgraph.server.routing import Caller, InSpace, Route, Serving


class Upload(BaseModel):
    """The rest are the arguments of `Space.load`."""

    model_config = ConfigDict(extra="forbid")

    files: dict[str, str] = Field(description="Contents in base64, by the names that their jobs will have.")
    beside: dict[str, str] = Field({}, description="Companion files, which are not loaded themselves.")
    named: list[str] | None = Field(None, description="Those for which an unknown format is an error. Default: all.")
    dialect: str | None = None
    namespace: str | None = None
    default_schema: str | None = None
    encoding: str | None = None
    variables: dict[str, Any] | None = None
    target: str | None = None
    rules: list[dict[str, Any]] = []
    options: dict[str, Any] | None = None
    reset: bool = False
    folders: list[tuple[str, str, str]] = Field([], description="The loaded folders, as `load/names` gave them.")
    others: list[FileReport] | None = Field(None, description="All else that those hold. What has left is retired.")


class Places(BaseModel):
    places: list[FileLocation] = Field(max_length=100_000, description="Where the paths of a load lie on the client.")


async def names(given: Places, space: InSpace, user: Caller, service: Serving) -> Response:
    """What a load's paths are called in jobs' names, and the options that are stored for them."""
    return json_response(await service.chore(space, user, partial(child_jobs.names, given.places)))


async def load(upload: Upload, space: InSpace, user: Caller, service: Serving) -> Response:
    """Load the files in the body."""
    from provgraph.ingest.kept_options import Asked
    from provgraph.readers.sql.preprocess.rules import rules_from, variables_from

    permissions.require_for_rules(user, upload.rules)
    settings = Settings(
        DEFAULT_NAMESPACE if upload.namespace is None else upload.namespace,
        upload.dialect.lower() if upload.dialect else None,
        upload.default_schema or None,
        upload.encoding or None,
        variables_from(upload.variables or {}),
        rules_from(upload.rules),
        options_from(upload.options or {}),
        target=upload.target or None,
    )
    named = list(upload.files) if upload.named is None else upload.named
    asked = Asked(settings, upload.namespace is not None, upload.reset)
    folders = [Scope(*scope) for scope in upload.folders]
    curator = user.holds("curator", space.name)
    work = partial(
        child_jobs.load, _decoded(upload.files), _decoded(upload.beside), named, asked, folders, upload.others, curator
    )
    return json_response(await service.chore(space, user, work))


def _decoded(files: dict[str, str]) -> dict[str, bytes]:
    try:
        return {name: b64decode("".join(content.split()), validate=True) for name, content in files.items()}
    except (binascii.Error, ValueError) as error:
        raise UsageError(f"A file's content is not base64: {error}.") from None


_ENDING = Field(None, pattern=r"^\.[A-Za-z0-9]{1,10}$", description="Chooses the format, as a file's name would.")
Export = create_model("Export", __base__=arguments_model("export", in_query=True), ending=(str | None, _ENDING))


async def export(given: Annotated[Export, Query()], space: InSpace, user: Caller, service: Serving) -> Response:  # type: ignore[valid-type]
    """The space as a file. The format `records` comes as a zip archive."""
    options = dict(given.model_dump(exclude_unset=True, by_alias=True))  # type: ignore[attr-defined]
    if "query" in options:  # users' SPARQL runs only behind the limits of its own route
        raise UsageError("Send a query to /sparql, which answers CONSTRUCT as Turtle, JSON-LD or RDF/XML.")
    await permissions.require_for_call(service, user, space, "export", options)
    folder = Path(tempfile.mkdtemp(prefix="provgraph-"))
    clear = partial(shutil.rmtree, folder, ignore_errors=True)
    try:
        target = folder / f"export{options.pop('ending', None) or ''}"
        path, warning = await service.chore(space, user, partial(child_jobs.export, target, options))
    except BaseException:
        clear()
        raise
    return FileResponse(
        path,
        headers={WARNING: quote(warning, safe=" ,:")} if warning else None,
        media_type="application/zip" if path != target else "application/octet-stream",
        filename=path.name,
        background=BackgroundTask(clear),
    )


ROUTES = [
    Route("POST", "/api/v1/load", "writer", load, creates=True),
    Route("POST", "/api/v1/load/names", "writer", names, creates=True),
    Route("GET", "/api/v1/export", "reader", export),
]
