"""What one request may cost."""

from typing import NamedTuple

MB = 1_000_000
JSON_NESTING = 100
HEAD_BYTES = 65_536
LEAST_BODY_RATE = 1000  # bytes a second
QUERY_BYTES = 1 * MB
RESULT_BYTES = 100 * MB
SURVEY_FACTOR = 10  # how many times as long as a query a look at the whole space, or at its past, may take
# How many run at once. Others wait their turn.
METHODS, QUERIES, CHORES = 16, 8, 4


class Limits(NamedTuple):
    """Those that `serve` has options for."""

    body_mb: int = 32
    query_seconds: float = 30
    query_memory_mb: int = 2000
    result_rows: int = 100_000
    load_seconds: float = 1800
    request_seconds: float = 30
