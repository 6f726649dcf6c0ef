"""The web page: its files, and the routes that only it uses. They are no part of the API, and may change."""

from provgraph.server.page import browsing, files, jobs, processes, tracing
from provgraph.server.page.past import limited
from provgraph.server.routing import Route

ROUTES = [
    Route("GET", "/", "reader", files.index, "anywhere"),
    Route("GET", "/page/static/{name}", "reader", files.static, "anywhere"),
    Route("GET", "/page/diagram", "reader", limited(tracing.diagram)),
    Route("GET", "/page/objects", "reader", limited(tracing.objects)),
    Route("GET", "/page/processes", "reader", limited(processes.processes)),
    Route("GET", "/page/source", "curator", processes.source),
    Route("GET", "/page/overview", "reader", browsing.overview),
    Route("GET", "/page/datasets", "reader", jobs.datasets),
    Route("GET", "/page/records", "reader", jobs.records),
    Route("GET", "/page/browse", "reader", browsing.browse),
    Route("GET", "/page/search", "reader", browsing.search),
]
