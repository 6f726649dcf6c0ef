"""The methods of a space that take OpenLineage events."""

from typing import Any

from provgraph.api.access import Access
from provgraph.model.errors import InputError


class Events(Access):
    def emit(self, event: dict[str, Any] | list[dict[str, Any]]) -> int:
        """Store an OpenLineage event, or a list of them, and give the number that were new.

        They are on disk when this returns. If one is not valid, none is stored.
        """
        from provgraph.spaces.ingesting import prepare, store_events

        events = event if isinstance(event, list | tuple) else [event]
        prepared = []
        for position, one in enumerate(events, 1):
            try:
                prepared.append(prepare(one))
            except InputError as error:
                which = f"Event {position} of {len(events)}" if len(events) > 1 else "The event"
                raise InputError(f"{which} is refused: {error}") from None
        # Opening the graphs costs far more than one event does, so a few are left to the next question.
        return sum(store_events(self._flushed(), prepared, index=len(prepared) >= 100))
