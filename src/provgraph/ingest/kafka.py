"""Takes OpenLineage events from Kafka. An offset is committed only once the records before it are on disk."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from threading import Event
from time import monotonic

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from provgraph.ingest.events import PreparedEvent, commit_events, prepare
from provgraph.ingest.rejected_messages import rejection
from provgraph.model.errors import InputError, ProvgraphError, StoreError, UsageError
from provgraph.model.job_summaries import Consumed
from provgraph.readers.openlineage.files import parse_events
from provgraph.storage.store import Store

_BATCH = 1000
_JOIN_TIMEOUT = 90  # seconds; twice the session for which a group waits for a member that was killed
_BATCH_WAIT = 0.5  # seconds that a batch waits to fill
_FIXED = {"enable.auto.commit": "false", "enable.auto.offset.store": "false", "enable.partition.eof": "true"}
_DEFAULTS = {"auto.offset.reset": "earliest", "client.id": "provgraph", "log_level": "0"}
_REFUSALS = (
    KafkaError._AUTHENTICATION,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError._AUTO_OFFSET_RESET,
)


class _Session:
    def __init__(self, store: Store, say: Callable[[str], None]) -> None:
        self.store = store
        self.say = say
        self.unread: set[tuple[str, int]] | None = None  # the partitions that have more, once some are assigned
        self.errors: list[KafkaError] = []
        self.cause = ""
        self.counts = {"stored": 0, "repeated": 0, "rejected": 0}

    def assigned(self, _: Consumer, partitions: list[TopicPartition]) -> None:
        self.unread = (self.unread or set()) | {(partition.topic, partition.partition) for partition in partitions}

    def revoked(self, _: Consumer, partitions: list[TopicPartition]) -> None:
        self.unread = (
            (self.unread or set()) - {(partition.topic, partition.partition) for partition in partitions}
        ) or None

    def handle_errors(self, keep_trying: bool) -> None:
        """Raise or report the client's errors. It retries by itself, which cannot help once it is refused."""
        errors, self.errors[:] = list(self.errors), []
        for error in errors:
            if error.fatal() or error.code() in _REFUSALS:
                raise ProvgraphError(f"Kafka refuses the consumer: {error.str()}")
            if error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART and not keep_trying:
                raise ProvgraphError(f"Kafka: {error.str()}")
            if error.code() != KafkaError._ALL_BROKERS_DOWN:
                self.cause = error.str()
            elif not keep_trying:
                raise ProvgraphError(f"No Kafka broker can be reached: {self.cause or error.str()}")
            else:
                continue
            self.say(f"Kafka: {error.str()}")

    def take(self, consumer: Consumer, messages: list[Message]) -> None:
        """Store a batch of messages, and then commit their offsets."""
        records: list[PreparedEvent] = []
        offsets: dict[tuple[str, int], int] = {}
        for message in messages:
            partition, error = (message.topic() or "", message.partition() or 0), message.error()
            if error is None:
                offsets[partition] = offset = message.offset() or 0
                records += self._records(message.value() or b"", *partition, offset)
            elif error.code() != KafkaError._PARTITION_EOF:
                self.errors.append(error)
            elif self.unread:
                self.unread.discard(partition)
        if not offsets:
            return
        commit, new = commit_events(self.store, records)
        for record, is_new in zip(records, new, strict=True):
            is_event = record.header.type == "openlineage"
            self.counts["rejected" if not is_event else "stored" if is_new else "repeated"] += 1
        try:
            consumer.commit(offsets=[TopicPartition(*at, n + 1) for at, n in offsets.items()], asynchronous=False)
        except KafkaException as error:  # as in a rebalance; whoever gets these again finds them stored
            self.errors.append(error.args[0])
        try:
            if commit.records:
                self.store.index(commit)
        except StoreError as error:
            self.say(f"The events are stored, and will be indexed later: {error}")

    def _records(self, content: bytes, topic: str, partition: int, offset: int) -> list[PreparedEvent]:
        """Return the records of a message's events, and a rejection if any of it is not valid."""
        records, reasons = [], []
        try:
            if not content.strip():
                raise InputError("the message is empty.")
            value = parse_events(content)
            events = value if isinstance(value, list) and value else [value]
        except InputError as error:
            events, reasons = [], [str(error)]
        for position, event in enumerate(events, 1):
            try:
                records.append(prepare(event))
            except InputError as error:
                reasons.append(f"event {position}: {error}" if len(events) > 1 else str(error))
        if reasons:
            self.say(f"Rejected offset {offset} of {topic}, partition {partition}: {reasons[0]}")
            records.append(rejection(topic, partition, offset, " ".join(reasons[:10]), content))
        return records


def consume(
    store: Store,
    topics: Sequence[str],
    settings: Mapping[str, str],
    drain: bool,
    stop: Event,
    say: Callable[[str], None],
) -> Consumed:
    """Store the events of some topics until `stop` is set or, with `drain`, until none is left."""
    if not topics or not all(topics):
        raise UsageError("Name at least one topic.")
    if not settings.get("bootstrap.servers"):
        raise UsageError("Name a Kafka broker, as HOST:PORT, with --bootstrap-server or the setting bootstrap.servers.")
    for name, value in _FIXED.items():
        if str(settings.get(name, value)).lower() != value:
            raise UsageError(f"The setting {name} must stay {value}, as provgraph keeps track of offsets itself.")
    if not settings.get("group.id", True):  # the client would end the process
        raise UsageError("The setting group.id needs a name.")
    session = _Session(store, say)
    try:
        consumer = Consumer(
            {
                **_DEFAULTS,
                "group.id": f"provgraph-{store.space}",
                **settings,
                **_FIXED,
                "error_cb": session.errors.append,
            }
        )
    except KafkaException as error:
        raise UsageError(f"Kafka's client refuses the settings: {error.args[0].str()}") from None
    except (TypeError, ValueError, AttributeError) as error:  # text for a setting that takes a function or a dict
        raise UsageError(f"Kafka's client refuses the settings: {error}") from None
    try:
        with closing(consumer):
            consumer.subscribe([*dict.fromkeys(topics)], on_assign=session.assigned, on_revoke=session.revoked)
            assigned = monotonic()
            while not stop.is_set() and not (drain and session.unread == set()):
                session.take(consumer, consumer.consume(_BATCH, _BATCH_WAIT))
                session.handle_errors(keep_trying=not drain)
                if session.unread is not None:
                    assigned = monotonic()
                elif drain and monotonic() - assigned > _JOIN_TIMEOUT:
                    raise ProvgraphError(f"Kafka has not let the consumer into its group within {_JOIN_TIMEOUT} s.")
    except KafkaException as error:
        raise ProvgraphError(f"Kafka: {error.args[0].str()}") from None
    return Consumed(**session.counts)
