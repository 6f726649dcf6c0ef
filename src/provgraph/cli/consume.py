"""`consume`: OpenLineage events from Kafka."""

import re
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event

import click

from provgraph.cli.common import command, emit, emit_list, format_option, opened, pairs, say
from provgraph.exports.text import plain
from provgraph.model.errors import InputError, UsageError
from provgraph.model.job_summaries import RejectedMessage
from provgraph.readers.files.text import decode

_PROPERTY = re.compile(r"([\w.-]+)\s*[=:]\s*(.*)")


@command()
@click.argument("topics", metavar="TOPIC...", nargs=-1)
@click.option("--bootstrap-server", metavar="HOST:PORT", help="A broker, or several with commas between them.")
@click.option("--group", metavar="NAME", help="The consumer group. Default: provgraph-SPACE.")
@click.option("--config", type=click.Path(dir_okay=False, path_type=Path), help="A file of settings, as for -X.")
@click.option("-X", "given", metavar="NAME=VALUE", multiple=True, help="A setting of librdkafka, as for SASL or TLS.")
@click.option("--drain", is_flag=True, help="Stop at the end of the topics, and do not wait for more.")
@click.option("--rejected", is_flag=True, help="Consume nothing, and list the messages that have been set aside.")
@format_option("table", "json", "csv")
def consume(
    topics: tuple[str, ...],
    bootstrap_server: str | None,
    group: str | None,
    config: Path | None,
    given: tuple[str, ...],
    drain: bool,
    rejected: bool,
    format: str,
) -> None:
    """Take OpenLineage events from Kafka until stopped. A bad message is set aside with its reason.

    \b
    Example:
      provgraph consume openlineage --bootstrap-server kafka:9092 --config sasl.properties
      provgraph consume --rejected
    """
    if rejected:
        shown = ("topic", "partition", "offset", "time", "reason")
        emit_list(opened().rejected_messages(), RejectedMessage, format, shown, "No message has been set aside.")
        return
    settings = dict([*(_properties(config) if config else ()), *pairs(given, "-X")])
    settings |= {name: value for name, value in (("bootstrap.servers", bootstrap_server), ("group.id", group)) if value}
    with _stopping() as stop:
        counts = opened().consume(list(topics), settings, drain=drain, stop=stop, warn=say)
    if format == "json":
        emit(plain.as_json(counts))
    else:
        emit_list([counts], type(counts), format, plain.field_names(type(counts)), "")


def _properties(path: Path) -> Iterator[tuple[str, str]]:
    try:
        lines = decode(path.read_bytes()).split("\n")
    except InputError as error:
        raise UsageError(f"{path}:{error.line}: {error}") from None
    for number, line in enumerate(map(str.strip, lines), 1):
        if found := _PROPERTY.fullmatch(line):
            yield found[1].lower(), found[2]
        elif line and not line.startswith(("#", "!")):
            raise UsageError(f"{path}:{number}: a setting must be NAME=VALUE.")


@contextmanager
def _stopping() -> Iterator[Event]:
    """Leaving the group hands the partitions on at once. A second signal ends the process, which is safe too."""
    stop = Event()
    usual = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def ask(number: int, _: object) -> None:
        stop.set()
        signal.signal(number, signal.SIG_DFL)

    for number in usual:
        signal.signal(number, ask)
    try:
        yield stop
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)


COMMANDS = [consume]
