"""The application: every module's routes, each behind its role."""

import pkgutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from pathlib import Path

from fastapi import FastAPI
from starlette.exceptions import HTTPException

from provgraph.model.version import VERSION
from provgraph.server.failures import failure
from provgraph.server.routing import Route, mount
from provgraph.server.service import Service


def all_routes() -> list[Route]:
    names = [f"routes.{module.name}" for module in pkgutil.iter_modules([str(Path(__file__).parent / "routes")])]
    return [route for name in ("page", *names) for route in import_module(f"provgraph.server.{name}").ROUTES]


def application(service: Service) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        try:
            yield
        finally:
            service.close()

    # FastAPI's own pages would need no token, and load scripts from elsewhere.
    app = FastAPI(title="provgraph", version=VERSION, openapi_url=None, lifespan=lifespan, redirect_slashes=False)
    app.state.service = service
    app.add_exception_handler(HTTPException, lambda _, error: failure(error, service.folder))
    for route in sorted(all_routes(), key=lambda route: not route.direct):  # they are tried in order
        mount(app, service, route)
    return app
