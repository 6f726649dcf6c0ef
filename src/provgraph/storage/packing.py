"""Compresses records for the log.

A record is stored whole, with zlib. But the OpenLineage events of a job mostly repeat each other, so such a record is
stored as a delta if that is much smaller: a Zstandard frame whose dictionary is the XML of an earlier, whole record of
the same job, its base. Digests and the chain are of the XML, and so do not depend on the form.
"""

import zlib
from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from provgraph.records.events import Header

if TYPE_CHECKING:
    from zstandard import ZstdCompressionDict, ZstdCompressor

_DELTA = b"D"  # then the base's position in 8 bytes, and the frame. No zlib stream starts with it
_FRAME = 9
_CACHED_BYTES = 20_000  # of a packed base

Stored = tuple[int, bytes]  # a record's position, and its packed XML


class _Base(NamedTuple):
    prefix: bytes
    compressor: "ZstdCompressor"
    limit: int  # the size from which a delta is not worth having


def base_position(packed: object) -> int | None:
    """Return the position of a delta's base, or None if the record is whole."""
    if isinstance(packed, bytes) and packed.startswith(_DELTA):
        return int.from_bytes(packed[1:_FRAME], signed=True)
    return None


def unpack(packed: bytes, base: bytes | None) -> bytes:
    """Return a record's XML, given its packed base if it is a delta. Return no bytes if either is damaged."""
    try:
        if base_position(packed) is None:
            return zlib.decompress(packed)
        from zstandard import ZstdDecompressor, ZstdError

        try:  # as a stream, since a damaged frame may state any size
            return ZstdDecompressor(_dictionary(base or b"")).decompressobj().decompress(packed[_FRAME:])
        except ZstdError:
            return b""
    except (zlib.error, TypeError):
        return b""


class Packer:
    """Packs the records of one transaction. `stored_base` gives the base that a job has in the log already, if any."""

    def __init__(self, stored_base: Callable[[str], Stored | None] = lambda _: None) -> None:
        self._stored_base = stored_base
        self._whole: dict[str, Stored | None] = {}  # by job
        self._bases: dict[str, _Base] = {}

    def pack(self, sequence: int, header: Header, xml: bytes) -> bytes:
        """Return the form in which to store a record."""
        if header.type != "openlineage":
            return zlib.compress(xml, 1)
        if base := self._bases.get(header.job) or self._base_of(header.job):
            delta = base.prefix + base.compressor.compress(xml)
            if len(delta) < base.limit:
                return delta
            del self._bases[header.job]
        packed = zlib.compress(xml, 1)
        self._whole[header.job] = sequence, packed
        return packed

    def _base_of(self, job: str) -> _Base | None:
        if (whole := self._whole.get(job) or self._stored_base(job)) is None:
            return None
        from zstandard import ZstdCompressor

        sequence, packed = whole
        try:
            compressor = ZstdCompressor(dict_data=_dictionary(packed))
        except (zlib.error, TypeError):  # a damaged record must not stop new ones
            return None
        self._bases[job] = _Base(_DELTA + sequence.to_bytes(_FRAME - 1), compressor, len(packed) // 2)
        return self._bases[job]


def _dictionary(packed: bytes) -> "ZstdCompressionDict":
    return (_cached_dictionary if len(packed) < _CACHED_BYTES else _new_dictionary)(packed)


def _new_dictionary(packed: bytes) -> "ZstdCompressionDict":
    from zstandard import DICT_TYPE_RAWCONTENT, ZstdCompressionDict

    dictionary = ZstdCompressionDict(zlib.decompress(packed), DICT_TYPE_RAWCONTENT)
    dictionary.precompute_compress(level=1)
    return dictionary


_cached_dictionary = lru_cache(maxsize=512)(_new_dictionary)
