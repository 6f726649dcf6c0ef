"""Prometheus metrics. No label contains the name of a space or a user."""

from prometheus_client import Counter, Histogram

_REQUESTS = Counter("provgraph_requests", "Requests answered.", ["method", "route", "status"])
_SECONDS = Histogram("provgraph_request_seconds", "Time to answer a request.", ["method", "route"])
EVENTS = Counter("provgraph_events", "OpenLineage events: stored, repeated or refused.", ["outcome"])
QUERIES = Counter("provgraph_queries", "SPARQL queries: answered, cut, refused, stopped or crashed.", ["outcome"])


def count_request(method: str, route: str, status: int, seconds: float) -> None:
    _REQUESTS.labels(method, route, status).inc()
    _SECONDS.labels(method, route).observe(seconds)
