"""Holds the records that wait for one commit."""

import marshal
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from provgraph.records.events import Encoded, Header

PLAIN_BYTES = 32_000_000  # records beyond this size are compressed


def _compress(content: bytes) -> bytes:
    import zstandard  # several times as quick as zlib, and only a large load needs it

    return zstandard.compress(content, 1)


def _decompress(packed: bytes) -> bytes:
    import zstandard

    return zstandard.decompress(packed)


class Backlog:
    """A list of records that compresses them once it is large, as XML and quads take kilobytes for each edge."""

    def __init__(self) -> None:
        self._records: list[tuple[Encoded, Future[bytes] | None]] = []
        self._packer = ThreadPoolExecutor(1, "provgraph-packing")  # it runs beside Python, once there is work
        self._packing: Future[bytes] | None = None
        self.size = 0  # bytes of XML and quads, before they are compressed

    def extend(self, records: Iterable[Encoded]) -> None:
        for record in records:
            self.size += len(record.xml) + len(record.quads)
            if self.size <= PLAIN_BYTES:
                self._records.append((record, None))
            else:
                if self._packing:
                    self._packing.result()  # so that plain records do not pile up
                self._packing = self._packer.submit(_compress, marshal.dumps((record.xml, record.quads)))
                self._records.append((record._replace(xml=b"", quads=""), self._packing))

    def headers(self) -> list[Header]:
        return [record.header for record, _ in self._records]

    def __len__(self) -> int:
        return len(self._records)

    def __iter__(self) -> Iterator[Encoded]:
        for record, packed in self._records:
            if packed is None:
                yield record
            else:
                xml, quads = marshal.loads(_decompress(packed.result()))
                yield record._replace(xml=xml, quads=quads)

    def __contains__(self, record: object) -> bool:
        return any(record == held for held in self)
