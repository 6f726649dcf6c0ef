"""The limits on what one request may cost."""

from typing import NamedTuple

MB = 1_000_000
JSON_NESTING = 100
HEAD_BYTES = 65_536
LEAST_BODY_RATE = 1000  # bytes a second
QUERY_BYTES = 1 * MB
RESULT_BYTES = 100 * MB
SURVEY_FACTOR = 10  # multiplies the time limit of a query, for a call that reads the whole space or its past
# How many of each kind run at once. The rest wait.
METHODS, QUERIES, LOADS = 16, 8, 4


class Limits(NamedTuple):
    """The limits that `provgraph serve` has options for."""

    body_mb: int = 32
    query_seconds: float = 30
    query_memory_mb: int = 2000
    result_rows: int = 100_000
    load_seconds: float = 1800
    request_seconds: float = 30
