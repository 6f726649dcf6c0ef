"""Bytes to text, whatever the editor that saved them."""

import codecs
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache

from provgraph.model.errors import InputError, UsageError
from provgraph.model.lineage import Reading
from provgraph.model.names import some

MAX_DEPTH = 100  # of XML elements, and of JSON objects and arrays

# UTF-32 first: its little-endian mark starts with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
    ("\ufeff".encode("gb18030"), "gb18030"),
)
_HALF = re.compile("[\ud800-\udfff]")
_CONTROL = re.compile(r"[\x01-\x08\x0e-\x19\x1c-\x1f]")
_DECLARATION = re.compile(rb"<\?xml[^>]*encoding=|(?:#[^\n]*\n)?#[^\n]*coding[:=]")
_WORD = re.compile(rb"[0-9@-\xff]+")  # the later bytes of a character may be digits or letters
_SAMPLE = 4096
_HEAD = 2**16
_DECLARED = 0.95  # chardet's confidence in what a file declares, and in the pattern of UTF-16


def check_encoding(encoding: str | None) -> None:
    try:
        b" ".decode(encoding or "utf-8", "ignore")
    except LookupError:
        raise UsageError(f"{encoding!r} is not a text encoding. Try utf-8, utf-16, cp1252 or gb18030.") from None


def decode(content: bytes, encoding: str | None = None) -> str:
    """The file's text with LF line ends. A byte-order mark wins over `encoding`."""
    if encoding and codecs.lookup(encoding).name == "utf-16":  # the name leaves the order of the bytes open
        encoding = "utf-16-be" if content[:1] == b"\0" else "utf-16-le"
    encoding = _marked(content) or encoding or _detected(content)[0]
    # Files joined with `cat` carry marks in the middle, and DOS tools end theirs with Ctrl-Z.
    text = _with_lf(_decoded(content, encoding)).replace("\n\ufeff", "\n").lstrip("\ufeff").rstrip("\x1a")
    if "\0" in text:
        raise InputError(
            "the file is binary, not text: it holds a NUL byte.", text.count("\n", 0, text.index("\0")) + 1
        )
    if len(_CONTROL.findall(text, 0, _SAMPLE)) * 20 > max(min(len(text), _SAMPLE), 60):
        raise InputError("the file is binary, not text: it is full of control characters.")
    if not text.strip():
        raise InputError("the file is empty.")
    return text


def ascii_head(content: bytes, size: int = _HEAD) -> str:
    """Return the ASCII characters at the start of a file, to recognise its format without decoding it.

    This works for every encoding that extends ASCII, and for UTF-16 and UTF-32.

    >>> ascii_head(' {"é": 1}'.encode("utf-16"))
    '{"": 1}'
    """
    start = content[:size].removeprefix("\ufeff".encode("gb18030"))
    return start.replace(b"\0", b"").decode("ascii", "ignore").lstrip()


def too_deep(line: int) -> InputError:
    """Return the error for a file that is nested more than `MAX_DEPTH` levels deep."""
    return InputError(f"the file is nested more than {MAX_DEPTH} deep, which is the limit.", line)


def with_encoding_notes(
    reading: Reading, content: bytes, encoding: str | None, companions: Mapping[str, Mapping[str, bytes]]
) -> Reading:
    """Add a note for the file, and for each companion, if a name or a failure rests on a doubtful encoding."""
    notes = [_doubt(content, encoding, names_in(reading), reading.status not in ("success", "missing-metadata"))]
    for files in companions.values():
        doubts = ((path, _doubt(beside, encoding, names_in(reading), False)) for path, beside in files.items())
        notes += (f"{path}: {doubt}" for path, doubt in doubts if doubt)
    return replace(reading, notes=(*filter(None, notes), *reading.notes)) if any(notes) else reading


def guessed_encoding(content: bytes) -> str | None:
    """Return the encoding that a text is read in, if only statistics speak for it."""
    if _marked(content) or b"\0" in content[:_SAMPLE]:
        return None
    guess, is_certain = _detected(content)
    return None if is_certain else guess


def guess_note(guess: str) -> str:
    """Return the note for a file that `--encoding` does not reach, as its format asks for UTF-8."""
    return f"Its encoding is guessed to be {guess}. If that is wrong, save it as UTF-8."


def names_in(reading: Reading) -> Iterator[str]:
    """Yield the names of a reading's datasets, columns, fields and routines, as they are shown."""
    for dataset in reading.datasets:
        if dataset.name.kind != "fact":
            yield from (dataset.label, *dataset.written, *(column.name for column in dataset.columns))
    for process in reading.processes:
        yield process.routine
        yield from (path for link in process.links for path in (link.source_field, link.target_field) if path)
    yield from (call.callee for call in reading.calls)


def _doubt(content: bytes, encoding: str | None, names: Iterable[str], failed: bool) -> str | None:
    if encoding:
        is_legacy = not codecs.lookup(encoding).name.startswith("utf")
        is_suspect = is_legacy and not content.isascii() and not _marked(content) and _is_utf8(content)
        return f"It is read as {encoding}, as was asked, but it looks like UTF-8." if is_suspect else None
    if not (guess := guessed_encoding(content)):
        return None
    text = content.decode(guess, "replace").lower()
    decided = [name for name in dict.fromkeys(names) if not name.isascii() and _is_written(name, text)]
    if not decided and not failed:
        return None
    effect = f", which gives the name{'s' * (len(decided) > 1)} {some(decided)}" if decided else ""
    return f"Its encoding is guessed to be {guess}{effect}. If that is wrong, name it with --encoding."


def _with_lf(text: str) -> str:
    """A file whose line ends were converted twice has CR CR LF."""
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _decoded(content: bytes, encoding: str) -> str:
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        raise InputError(
            f"the file is binary, or not {encoding} text (byte 0x{content[error.start]:02x}). "
            "If it is text, name its encoding with --encoding.",
            _with_lf(content[: error.start].decode(encoding, "replace")).count("\n") + 1,
        ) from None
    return text if encoding == "utf-8" else _HALF.sub("\ufffd", text)


def _is_written(name: str, text: str) -> bool:
    """A name may be made of parts, and a result takes its own from the file's."""
    return any(run in text for run in re.findall(r"[^\x00-\x7f]+", name.lower()))


def _marked(content: bytes) -> str | None:
    return next((name for mark, name in _MARKS if content.startswith(mark)), None)


def _is_utf8(content: bytes) -> bool:
    """UTF-16 of ASCII text is valid UTF-8 too, but is full of NUL bytes."""
    try:
        content.decode()
    except UnicodeDecodeError:
        return False
    return b"\0" not in content[:_SAMPLE]


def _detected(content: bytes) -> tuple[str, bool]:
    """Return the encoding, and whether it is certain."""
    return ("utf-8", True) if _is_utf8(content) else _guessed(content)


@lru_cache(maxsize=2)  # a file is decoded to recognise it, to survey it and to read it
def _guessed(content: bytes) -> tuple[str, bool]:
    from chardet import EncodingEra, detect

    sample, era = content, EncodingEra.ALL
    if b"\0" not in content[:_SAMPLE] and not _DECLARATION.match(content[:300]):
        # A script is mostly English keywords, which would outweigh its few foreign words.
        sample = b" ".join(word for word in _WORD.findall(content) if not word.isascii())
        era = EncodingEra.MODERN_WEB | EncodingEra.LEGACY_ISO
    found = detect(sample, encoding_era=era, max_bytes=len(content), prefer_superset=True, compat_names=False)
    # What chardet takes for binary is then refused with the place of its first bad byte.
    return (found["encoding"], found["confidence"] >= _DECLARED) if found["encoding"] else ("utf-8", True)
