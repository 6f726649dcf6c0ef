"""The methods of a space that take OpenLineage events."""

from collections.abc import Callable, Mapping, Sequence
from threading import Event
from typing import Any

from provgraph.api.access import Access
from provgraph.api.frames import Listing
from provgraph.model.errors import InputError, require_extra
from provgraph.model.job_summaries import Consumed, RejectedMessage


class Events(Access):
    def emit(self, event: dict[str, Any] | list[dict[str, Any]]) -> int:
        """Store an OpenLineage event, or a list of them, and give the number that were new.

        They are on disk when this returns. If one is not valid, none is stored.
        """
        from provgraph.ingest.events import prepare, store_events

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

    def consume(
        self,
        topics: str | Sequence[str],
        settings: Mapping[str, str],
        *,
        drain: bool = False,
        stop: Event | None = None,
        warn: Callable[[str], None] | None = None,
    ) -> Consumed:
        """Take events from Kafka until `stop` is set, or with `drain` until the topics' end.

        `settings` are librdkafka's, and need `bootstrap.servers`. `warn` hears of trouble that does not stop it.
        """
        require_extra("confluent_kafka", "kafka", "Consuming from Kafka")
        from provgraph.ingest.kafka import consume

        names = [topics] if isinstance(topics, str) else topics
        return consume(self._flushed(), names, settings, drain, stop or Event(), warn or (lambda _: None))

    def rejected_messages(self) -> list[RejectedMessage]:
        """The Kafka messages that have been set aside, oldest first."""
        from provgraph.ingest.rejected_messages import rejected

        return Listing(RejectedMessage, rejected(self._flushed()))
