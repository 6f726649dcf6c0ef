"""Takes files out of a ZIP archive, in memory and within a limit."""

import io
import zipfile
import zlib
from collections.abc import Callable

from provgraph.model.errors import InputError

MAX_UNPACKED_BYTES = 128 * 2**20
MAX_MEMBERS = 10_000
_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, RuntimeError, OverflowError)


def is_archive(content: bytes) -> bool:
    return content.startswith(b"PK\x03\x04")


def lists(content: bytes, ending: str) -> bool:
    """A quick guess, from the end of an archive, at whether the name of a file in it has this ending."""
    return is_archive(content) and f"{ending}PK".encode() in content[-(2**16) :]


def unpacked(content: bytes, wanted: Callable[[str], bool]) -> bytes | None:
    """The member nearest to the top whose name in lower case is wanted. Data that is packed with it is never read."""
    return next(iter(unpacked_all(content, wanted, most=1).values()), None)


def unpacked_all(content: bytes, wanted: Callable[[str], bool], most: int = MAX_MEMBERS) -> dict[str, bytes]:
    """The wanted members by name, from the top down. The limit holds for all of them together."""
    if content.count(b"PK\x01\x02") > MAX_MEMBERS:
        raise InputError(f"the archive holds more than {MAX_MEMBERS:,} files, which is the limit.")
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = [one for one in archive.infolist() if wanted(one.filename.lower())]
            members = sorted(members, key=lambda one: one.filename.count("/"))[:most]
            if sum(one.file_size for one in members) > MAX_UNPACKED_BYTES:
                subject = "the archive" if members[1:] else members[0].filename
                raise InputError(f"{subject} unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 20} MiB.")
            return {one.filename: _read(archive, one) for one in members}
    except _FAULTS as error:
        raise InputError(f"the archive is damaged: {error}.") from None


def _read(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    # Other methods unpack without bound, whatever size the archive claims.
    if member.flag_bits & 1 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError(f"{member.filename} is encrypted, or not packed with Deflate. Unpack it first.")
    with archive.open(member) as file:
        return file.read(member.file_size + 1)
