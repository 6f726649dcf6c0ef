"""The route that takes what a remote pipeline has recorded."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field
from starlette.responses import Response

from provgraph.api.hosting.recordings import store_recording
from provgraph.server.responses import json_response
from provgraph.server.routing import Caller, InSpace, Route, Serving


class Recorded(BaseModel):
    """A batch of recorded events. Their form is private to provgraph's client."""

    model_config = ConfigDict(extra="forbid")

    events: list[tuple[str, list[Any]]]
    again: bool = False  # the batch was sent before, and may be stored already
    running: list[str] = Field([], max_length=100)  # the jobs whose leases are renewed


def record(recorded: Recorded, space: InSpace, user: Caller, service: Serving) -> Response:
    """Store a batch of events that `space.job` recorded on a client: all of them, or none."""
    count = store_recording(space, user.name, recorded.events, recorded.again, recorded.running, service.intake.indexer)
    return json_response({"records": count})


ROUTES = [Route("POST", "/api/v1/recordings", "writer", record, creates=True)]
