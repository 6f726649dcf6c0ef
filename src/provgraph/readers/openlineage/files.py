"""Events as bytes: one JSON value, an array, or JSON Lines; perhaps gzipped. A file is read a piece at a time."""

import codecs
import gzip
import json
import re
import zlib
from collections.abc import Iterator
from html import unescape
from io import BytesIO
from typing import IO, BinaryIO, NamedTuple, cast

from provgraph.model.errors import InputError
from provgraph.readers.files.text import decode, guessed_encoding
from provgraph.readers.openlineage.events import MAX_BYTES, TOO_DEEP

_GZIP = b"\x1f\x8b"
_PIECE = 2**20
_INDENT = 40  # the most that is looked for before an event
_AT_MARGIN = re.compile(r"\n[^\s}\]]")
_MARKS = re.compile(r'"(?:eventTime|eventType)"\s*:|OpenLineage\.json#[^"]*Event"')
_OTHER_FORMATS = re.compile(r'\A[\s\[]*\{\s*"(?:\$schema|\$id|prefix|@context|@graph|@id|metadata|nbformat|cells)"')
_EVENT_KEYS = re.compile(r'"(?:job|run|dataset|inputs|outputs)"\s*:\s*[\[{]')
_RECORD = re.compile(rb"<\?xml[^>]*>\s*<prov:document [^>]*>\s*<prov:entity [^>]*>\s*<prov:type [^>]*>pg:LineageEvent<")
_ORIGINAL = re.compile(rb"<pg:original>([^<]*)</pg:original>")
_XML_ESCAPE = re.compile(r"_x([0-9A-F]{4})_")
_BETWEEN = re.compile(r"[\s,\ufeff\x1a\x1e]*")
_STRAY = re.compile("[\udc80-\udcff]")
_DECODER = json.JSONDecoder()


class Item(NamedTuple):
    line: int
    value: object
    error: InputError | None = None
    guess: str | None = None  # the encoding that it was read in, if that is not known


def recognises(head: bytes) -> bool:
    """From the start of a file."""
    try:
        head = zlib.decompressobj(31).decompress(head, _PIECE) if head.startswith(_GZIP) else head
    except zlib.error:
        return False
    if _RECORD.match(head):
        return True
    text = head.decode(json.detect_encoding(head), "ignore").lstrip()
    if _OTHER_FORMATS.match(text):
        return False
    # The first line may be the end of an event, where a log has been cut.
    opens = text.startswith(("{", "[")) or text.partition("\n")[2].startswith('{"')
    return bool(opens and _MARKS.search(text) and _EVENT_KEYS.search(text))


def parse_json(content: bytes) -> object:
    """A message, or the body of a request."""
    try:
        return json.loads(content.decode(json.detect_encoding(content)))
    except UnicodeDecodeError as error:
        raise InputError(f"this is not UTF-8 text (byte {error.start + 1}).") from None
    except json.JSONDecodeError as error:
        raise InputError(f"this is not JSON: {error.msg} (column {error.colno}).", error.lineno) from None
    except ValueError:
        raise InputError("a number has too many digits.") from None
    except RecursionError:
        raise InputError(TOO_DEEP) from None


class _Text:
    """A window on a file's text, which knows its line."""

    def __init__(self, file: BinaryIO) -> None:
        packed = file.read(2) == _GZIP
        file.seek(0)
        self._file = cast(IO[bytes], gzip.GzipFile(fileobj=file)) if packed else file
        self._decoder: codecs.IncrementalDecoder | None = None
        self.text, self.at, self.line = "", 0, 1
        self.ended = False
        self.damage: InputError | None = None
        self.guess: str | None = None

    def more(self, size: int = _PIECE) -> None:
        pieces: list[bytes] = []
        try:
            while size > 0 and not self.ended:  # in small pieces, to keep all that comes before any damage
                pieces.append(self._file.read1(_PIECE))  # type: ignore[attr-defined]
                size -= len(pieces[-1])
                self.ended = not pieces[-1]
        except (OSError, EOFError, zlib.error) as error:
            self.ended, self.damage = True, InputError(f"the rest of the file cannot be read: {error}.")
        content = b"".join(pieces)
        if self._decoder is None:
            encoding = json.detect_encoding(content)
            self._decoder = codecs.getincrementaldecoder(encoding)("surrogateescape" if "8" in encoding else "replace")
        self.text, self.at = self.text[self.at :] + self._decoder.decode(content, self.ended), 0

    def move(self, end: int) -> None:
        self.line += self.text.count("\n", self.at, end)
        self.at = end

    def next_character(self) -> str:
        while True:
            self.move(cast(re.Match[str], _BETWEEN.match(self.text, self.at)).end())
            if self.at < len(self.text) or self.ended:
                return self.text[self.at : self.at + 1]
            self.more()

    def skip_to(self, line: re.Pattern[str]) -> None:
        while not (found := line.search(self.text, self.at)) and not self.ended:
            self.move(max(self.at, len(self.text) - _INDENT - 2))
            self.more()
        self.move(found.start() + 1 if found else len(self.text))


def events_in(file: BinaryIO) -> Iterator[Item]:
    """After a value that is broken, it goes on at the next line that starts as far to the left."""
    is_record = _RECORD.match(file.read(1000))
    file.seek(0)
    if is_record:  # as `export --format records` writes them
        originals = (unescape(one.decode(errors="replace")) for one in _ORIGINAL.findall(file.read(8 * MAX_BYTES)))
        text = _XML_ESCAPE.sub(lambda found: chr(int(found[1], 16)), "\n".join(originals) or "{")
        file = BytesIO(text.encode(errors="replace"))
    window = _Text(file)
    arrays, indent = 0, ""
    while character := window.next_character():
        if character in "[]":  # a stray `]` closes an array that was given up
            arrays = arrays + 1 if character == "[" else max(arrays - 1, 0)
            window.move(window.at + 1)
            continue
        before = window.text[max(window.at - _INDENT, 0) : window.at].rpartition("\n")
        indent = before[2] if before[1] and before[2].isspace() else indent
        item = _value(window)
        if item.error:
            window.skip_to(re.compile(rf"\n{indent}\{{") if arrays and indent else _AT_MARGIN)
            if arrays and not window.next_character():
                item, arrays = item._replace(error=InputError(f"{item.error} Nothing after it is read.")), 0
        yield item
    if window.damage or arrays:
        yield Item(window.line, None, window.damage or InputError("the array is not closed, so the file is cut short."))


def _value(window: _Text) -> Item:
    line = window.line
    while True:
        try:
            value, end = _DECODER.raw_decode(window.text, window.at)
        except json.JSONDecodeError as error:
            if window.ended or "\n" in window.text[error.pos :]:  # more text cannot mend it
                return Item(line, None, _syntax_error(window, error))
        except RecursionError:
            return Item(line, None, InputError(TOO_DEEP))
        except ValueError:
            return Item(line, None, InputError("a number has too many digits."))
        else:
            source = window.text[window.at : end]
            window.move(end)
            return (
                Item(line, value) if source.isascii() or not _STRAY.search(source) else _recoded(window, line, source)
            )
        held = len(window.text) - window.at
        if held > 4 * MAX_BYTES:  # as indentation does not count towards the limit
            return Item(line, None, InputError(f"the event is larger than {MAX_BYTES >> 20} MiB."))
        window.more(max(held, _PIECE))


def _recoded(window: _Text, line: int, source: str) -> Item:
    """An event that is not UTF-8, as a Windows program may save it. One guess holds for the whole file."""
    window.guess = window.guess or guessed_encoding(window.text.encode(errors="surrogateescape"))
    try:
        text = decode(source.encode(errors="surrogateescape"), window.guess)
        return Item(line, parse_json(text.encode()), guess=window.guess)
    except InputError as error:
        return Item(line, None, error)


def _syntax_error(window: _Text, error: json.JSONDecodeError) -> InputError:
    line = window.line + window.text.count("\n", window.at, error.pos)
    reason = "it is cut short" if not window.text[error.pos : error.pos + 9].strip() else error.msg.removesuffix(" at")
    return InputError(f"this is not JSON: {reason}{f' (line {line})' if line != window.line else ''}.")
