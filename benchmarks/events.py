"""OpenLineage events of a chain of jobs, whose runs repeat their job's shape, and real events repeated."""

import json
import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any
from uuid import UUID, uuid5

NAMESPACE = "postgres://warehouse:5432"
COLUMNS = 10
_PRODUCER = "https://example.com/benchmark"
_FACET = {"_producer": _PRODUCER, "_schemaURL": "https://openlineage.io/spec/facets/1-0-0/Facet.json"}
_START = datetime(2024, 1, 1, tzinfo=UTC)
_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def table(number: int) -> str:
    return f"shop.public.t{number}"


def _dataset(number: int, **facets: dict[str, Any]) -> dict[str, Any]:
    facets["schema"] = {"fields": [{"name": f"c{column}", "type": "integer"} for column in range(COLUMNS)]}
    return {"namespace": NAMESPACE, "name": table(number), "facets": {k: _FACET | v for k, v in facets.items()}}


def _shape(job: int) -> dict[str, Any]:
    source = {
        "namespace": NAMESPACE,
        "name": table(job),
        "transformations": [{"type": "DIRECT", "subtype": "IDENTITY"}],
    }
    fields = {f"c{column}": {"inputFields": [source | {"field": f"c{column}"}]} for column in range(COLUMNS)}
    query = f"INSERT INTO {table(job + 1)} SELECT {', '.join(fields)} FROM {table(job)} WHERE c0 > 0"
    return {
        "job": {"namespace": "scheduler", "name": f"job{job}", "facets": {"sql": _FACET | {"query": query}}},
        "inputs": [_dataset(job)],
        "outputs": [_dataset(job + 1, columnLineage={"fields": fields})],
        "producer": _PRODUCER,
        "schemaURL": "https://openlineage.io/spec/2-0-2/OpenLineage.json#/$defs/RunEvent",
    }


def run_events(jobs: int, runs: int, first_run: int = 0) -> Iterator[dict[str, Any]]:
    """A START and a COMPLETE for each run. Job n reads table n and writes the next, with schemas, lineage and SQL."""
    shapes = [_shape(job) for job in range(jobs)]
    for run in range(first_run, first_run + runs):
        for job, shape in enumerate(shapes):
            for seconds, kind in enumerate(("START", "COMPLETE")):
                time = _START + timedelta(hours=run, seconds=2 * job + seconds)
                identifier = UUID(int=run << 32 | job, version=4)
                yield {"eventType": kind, "eventTime": time.isoformat(), "run": {"runId": str(identifier)}, **shape}


def repeated_events(folder: Path, rounds: int) -> Iterator[str]:
    """The real events of a folder as JSON, again and again, an hour later and with new run ids each time."""
    texts = [path.read_text() for path in sorted(folder.glob("*/*.json"))]
    texts += [line for path in sorted(folder.rglob("*.jsonl")) for line in path.read_text().splitlines() if line]
    lines = [json.dumps(json.loads(text)) for text in texts]
    for turn in range(rounds):
        for line in lines:
            yield _TIME.sub(partial(_later, turn), _UUID.sub(partial(_other_id, turn), line))


def _later(hours: int, time: re.Match[str]) -> str:
    return (datetime.fromisoformat(time[0]) + timedelta(hours=hours)).isoformat()


def _other_id(turn: int, identifier: re.Match[str]) -> str:
    return str(uuid5(UUID(identifier[0]), str(turn)))
