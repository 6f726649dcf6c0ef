"""Turns the body of a request into JSON, or into OpenLineage events that are ready to commit."""

from provgraph.ingest.events import PreparedEvent, prepare
from provgraph.model.errors import InputError
from provgraph.readers.openlineage.files import parse_events, parse_json
from provgraph.readers.openlineage.json_parts import parts_of_each

__all__ = ["PreparedEvent", "parse_json", "prepare_batch", "prepare_event"]


def prepare_event(body: bytes) -> PreparedEvent:
    return prepare(parse_events(body))


def prepare_batch(body: bytes) -> list[PreparedEvent | InputError]:
    """Return each event of a JSON array, ready to commit, or the reason that it is refused."""
    events = parts_of_each(body) or parse_json(body)
    if isinstance(events, dict) and list(events) == ["events"]:  # as OpenMetadata's clients send it
        events = events["events"]
    if not isinstance(events, list):
        raise InputError("it must be a JSON array of events.")
    outcomes: list[PreparedEvent | InputError] = []
    for item in events:
        try:
            outcomes.append(prepare(item))
        except InputError as error:
            outcomes.append(error.with_traceback(None))
    return outcomes
