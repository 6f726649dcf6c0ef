"""The Kafka messages that are rejected. Each is a record, so it is committed with the events around it."""

from provgraph.model.current_user import authenticated_user
from provgraph.model.job_summaries import RejectedMessage
from provgraph.model.settings import Declaration
from provgraph.readers.openlineage.secrets import masked_message
from provgraph.records.events import Encoded, decode, encode_declaration, timestamp
from provgraph.records.settings import declaration_job
from provgraph.storage.store import Store

_KIND = "rejected-message"


def rejection(topic: str, partition: int, offset: int, reason: str, content: bytes) -> Encoded:
    """Return the record of a rejected message. Its id leaves out the time, so a repeat is stored once."""
    message = masked_message(content.decode("utf-8", "backslashreplace"))
    reason = reason.encode(errors="backslashreplace").decode()
    value = {"topic": topic, "partition": partition, "offset": offset, "reason": reason, "message": message}
    name = f"{topic}/{partition}@{offset}"
    return encode_declaration(Declaration(_KIND, name, 1, timestamp(), authenticated_user.get(), value))


def rejected(store: Store) -> list[RejectedMessage]:
    """List the rejected messages, oldest first."""
    entries = store.log().entries(store.space_id(), job=declaration_job(_KIND)[0])
    events = (decode(entry.header, entry.xml).event for entry in entries)
    return [
        RejectedMessage(time=event.time, **event.value)
        for event in events
        if isinstance(event, Declaration) and event.value
    ]
