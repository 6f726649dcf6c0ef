"""The SPARQL 1.1 query protocol, and templates."""

from functools import partial
from typing import Any
from urllib.parse import parse_qs

import pyoxigraph as ox
from pydantic import BaseModel, ConfigDict
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from provgraph.api.client.wire import ORIGIN, TRUNCATED
from provgraph.api.space import Space
from provgraph.lineage import query as asking
from provgraph.model.errors import QueryError, UsageError
from provgraph.model.users import User
from provgraph.records.export_marks import origin_of
from provgraph.server import metrics, results
from provgraph.server.failures import Refusal
from provgraph.server.limits import MB, QUERY_BYTES
from provgraph.server.routing import Caller, InSpace, Route, Serving
from provgraph.server.sandbox import Ended
from provgraph.server.service import Service

_FORM, _QUERY = "application/x-www-form-urlencoded", "application/sparql-query"
_STATUSES = {results.NotAcceptable: 406, results.TooManyRows: 422}
_READ_ONLY = "This endpoint only reads. Use SELECT, ASK, CONSTRUCT or DESCRIBE."


async def sparql(request: Request, space: InSpace, user: Caller, service: Serving) -> Response:
    """The SPARQL 1.1 query protocol. The default graph is the union of the space's graphs."""
    given = await _parameters(request)
    if "update" in given:
        raise QueryError(_READ_ONLY)
    if len(given.get("query", ())) != 1:
        raise UsageError("Give one query, as the parameter `query`.")
    dataset = (_iris(given, "default-graph-uri"), _iris(given, "named-graph-uri"))
    only = asking.graph_of(given.get("scope", ["all"])[-1])
    if only and any(dataset):
        raise UsageError("Give either scope=current or graphs, and not both.")
    question = _question(request, service, given["query"][0], only)._replace(dataset=dataset if any(dataset) else None)
    return await _ask(space, user, service, question)


class Asked(BaseModel):
    model_config = ConfigDict(extra="forbid")

    sparql: str | None = None
    template: str | None = None
    parameters: dict[str, Any] | None = None
    scope: str = "all"
    partial: bool = False


async def query(asked: Asked, request: Request, space: InSpace, user: Caller, service: Serving) -> Response:
    """Run SPARQL or a template, with parameters. As /sparql, but CSV and TSV are for spreadsheets."""
    only = asking.graph_of(asked.scope)
    _require_short(asked.sparql or "")

    def bound() -> str:
        template = space._chosen(asked.sparql, asked.template)
        if not asked.parameters:
            return template.text
        with space._reading() as snapshot:
            return asking.bound(snapshot, template, asked.parameters)

    question = _question(request, service, await run_in_threadpool(bound), only)
    return await _ask(space, user, service, question._replace(partial=asked.partial, for_people=True))


async def _parameters(request: Request) -> dict[str, list[str]]:
    encoded, kind = request.scope["query_string"], request.headers.get("content-type", "").partition(";")[0]
    kind = kind.strip().lower() if request.method == "POST" else ""
    if kind == "application/sparql-update":
        raise QueryError(_READ_ONLY)
    if request.method == "POST" and kind not in (_FORM, _QUERY):
        raise Refusal(415, UsageError(f"Send the query as {_QUERY}, or as a form."))
    if kind == _FORM:
        encoded += b"&" + await request.body()
    try:
        given = parse_qs(encoded.decode(), errors="strict", max_num_fields=10_000)
        if kind == _QUERY:
            given.setdefault("query", []).append((await request.body()).decode("utf-8-sig"))
    except ValueError:
        raise UsageError("The request is not UTF-8, or has more than 10,000 parameters.") from None
    return given


def _iris(given: dict[str, list[str]], name: str) -> list[str]:
    try:
        return [ox.NamedNode(iri).value for iri in given.get(name, ())]
    except ValueError as error:
        raise UsageError(f"{name} is not an IRI: {error}.") from None


def _require_short(text: str) -> None:
    if len(text.encode()) > QUERY_BYTES:
        raise Refusal(413, QueryError(f"The query is longer than {QUERY_BYTES // MB} MB, which is the limit."))


def _question(request: Request, service: Service, text: str, only: str | None) -> results.Question:
    _require_short(text)
    return results.Question(text, only, None, request.headers.get("accept", ""), service.limits.result_rows)


async def _ask(space: Space, user: User, service: Service, question: results.Question) -> Response:
    limits, store = service.limits, space._store

    def run() -> tuple[results.Result, str]:
        with service.checkpoints.level_with_log(store) as opener:
            origin = origin_of([store.log().head(store.space_id())])
            return service.queries.run(partial(results.answer, opener, question), limits.query_seconds), origin

    try:
        result, origin = await service.query_turns.run(user.name, run)
    except Ended as ended:
        metrics.QUERIES.labels("crashed" if ended.cause == "crash" else "stopped").inc()
        advice = "It may be too long or too deeply nested." if ended.cause == "crash" else "Narrow it."
        # Not a 5xx, which clients would try again.
        raise Refusal(422, QueryError(f"The query {service.cause(ended, limits.query_seconds)}. {advice}")) from None
    except QueryError as error:
        metrics.QUERIES.labels("refused").inc()
        raise Refusal(_STATUSES.get(type(error), 400), QueryError(str(error))) from None
    metrics.QUERIES.labels("cut" if result.truncated else "answered").inc()
    headers = {"Vary": "Accept", ORIGIN: origin} | ({TRUNCATED: str(limits.result_rows)} if result.truncated else {})
    return Response(result.content, headers=headers, media_type=result.media_type)


_TEXT = {"type": "string"}
_GRAPHS = [
    {"name": "default-graph-uri", "in": "query", "schema": {"type": "array", "items": _TEXT}},
    {"name": "named-graph-uri", "in": "query", "schema": {"type": "array", "items": _TEXT}},
    {"name": "scope", "in": "query", "schema": {"enum": list(asking.SCOPES)}},
]
_IN_ADDRESS = {"parameters": [{"name": "query", "in": "query", "required": True, "schema": _TEXT}, *_GRAPHS]}
_FORMS = {_QUERY: {"schema": _TEXT}, _FORM: {"schema": {"type": "object", "properties": {"query": _TEXT}}}}
ROUTES = [
    Route("GET", "/sparql", "reader", sparql, openapi=_IN_ADDRESS),
    Route("POST", "/sparql", "reader", sparql, openapi={"parameters": _GRAPHS, "requestBody": {"content": _FORMS}}),
    Route("POST", "/api/v1/query", "reader", query),
]
