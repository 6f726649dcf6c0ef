"""Reads events from one JSON value, an array or JSON Lines, perhaps gzipped. Files are streamed, not held in memory."""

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
from provgraph.readers.openlineage.json_parts import parts_of, parts_of_each

_GZIP = b"\x1f\x8b"
_CHUNK = 2**20
_LONGEST_LINE = 200_000  # that is tried as one event before it is parsed
_INDENT = 40  # the deepest indentation of an event that is recognised
_AT_MARGIN = re.compile(r"\n[^\s}\]]")
_MARKS = re.compile(r'"(?:eventTime|eventType)"\s*:|OpenLineage\.json#[^"]*Event"')
_OTHER_FORMATS = re.compile(r'\A[\s\[]*\{\s*"(?:\$schema|\$id|prefix|@context|@graph|@id|metadata|nbformat|cells)"')
_EVENT_KEYS = re.compile(r'"(?:job|run|dataset|inputs|outputs)"\s*:\s*[\[{]')
_RECORD = re.compile(rb"<\?xml[^>]*>\s*<prov:document [^>]*>\s*<prov:entity [^>]*>\s*<prov:type [^>]*>pg:LineageEvent<")
_ORIGINAL = re.compile(rb"<pg:original>([^<]*)</pg:original>")
_XML_ESCAPE = re.compile(r"_x([0-9A-F]{4})_")
_SEPARATORS = re.compile(r"[\s,\ufeff\x1a\x1e]*")
_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")
_DECODER = json.JSONDecoder()


class Item(NamedTuple):
    """One value of a file, or the error in its place."""

    line: int
    value: object
    error: InputError | None = None
    guess: str | None = None  # the encoding that it was read in, if that is a guess


def recognises(head: bytes) -> bool:
    """Return whether a file that starts with these bytes holds OpenLineage events."""
    try:
        head = zlib.decompressobj(31).decompress(head, _CHUNK) if head.startswith(_GZIP) else head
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
    """Parse a Kafka message or the body of a request. Raises `InputError` if it is not JSON."""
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


def parse_events(content: bytes) -> object:
    """Parse like `parse_json`, but give an object, or an array of them, in the parts that `read_event` takes."""
    return parts_of(content) or parts_of_each(content) or parse_json(content)


class _Window:
    """A sliding window over a file's text, which keeps count of lines."""

    def __init__(self, file: BinaryIO) -> None:
        packed = file.read(2) == _GZIP
        file.seek(0)
        self._file = cast(IO[bytes], gzip.GzipFile(fileobj=file)) if packed else file
        self._decoder: codecs.IncrementalDecoder | None = None
        self.text, self.at, self.line = "", 0, 1
        self.ended = False
        self.damage: InputError | None = None
        self.guess: str | None = None

    def read_more(self, size: int = _CHUNK) -> None:
        """Read about `size` more bytes, and drop the text before the current position."""
        chunks: list[bytes] = []
        try:
            while size > 0 and not self.ended:  # in small pieces, to keep all that comes before any damage
                chunks.append(self._file.read1(_CHUNK))  # type: ignore[attr-defined]
                size -= len(chunks[-1])
                self.ended = not chunks[-1]
        except (OSError, EOFError, zlib.error) as error:
            self.ended, self.damage = True, InputError(f"the rest of the file cannot be read: {error}.")
        content = b"".join(chunks)
        if self._decoder is None:
            encoding = json.detect_encoding(content)
            self._decoder = codecs.getincrementaldecoder(encoding)("surrogateescape" if "8" in encoding else "replace")
        self.text, self.at = self.text[self.at :] + self._decoder.decode(content, self.ended), 0

    def move(self, end: int) -> None:
        self.line += self.text.count("\n", self.at, end)
        self.at = end

    def next_character(self) -> str:
        """Skip whitespace and separators, and return the next character, or "" at the end of the file."""
        while True:
            self.move(cast(re.Match[str], _SEPARATORS.match(self.text, self.at)).end())
            if self.at < len(self.text) or self.ended:
                return self.text[self.at : self.at + 1]
            self.read_more()

    def skip_to(self, line: re.Pattern[str]) -> None:
        """Move to the start of the next line that matches."""
        while not (match := line.search(self.text, self.at)) and not self.ended:
            self.move(max(self.at, len(self.text) - _INDENT - 2))
            self.read_more()
        self.move(match.start() + 1 if match else len(self.text))


def events_in(file: BinaryIO, in_parts: bool = False) -> Iterator[Item]:
    """Yield the values in a file. After a malformed one, resume at the next line with the same indentation.

    With `in_parts`, objects come in the parts that `read_event` takes.
    """
    is_record = _RECORD.match(file.read(1000))
    file.seek(0)
    if is_record:  # as `export --format records` writes them
        originals = (
            unescape(original.decode(errors="replace")) for original in _ORIGINAL.findall(file.read(8 * MAX_BYTES))
        )
        text = _XML_ESCAPE.sub(lambda match: chr(int(match[1], 16)), "\n".join(originals) or "{")
        file = BytesIO(text.encode(errors="replace"))
    window = _Window(file)
    arrays, indent = 0, ""
    while character := window.next_character():
        if character in "[]":  # a stray `]` closes an array that was given up
            arrays = arrays + 1 if character == "[" else max(arrays - 1, 0)
            window.move(window.at + 1)
            continue
        before = window.text[max(window.at - _INDENT, 0) : window.at].rpartition("\n")
        indent = before[2] if before[1] and before[2].isspace() else indent
        item = (in_parts and _next_line(window)) or _next_value(window, in_parts)
        if item.error:
            window.skip_to(re.compile(rf"\n{indent}\{{") if arrays and indent else _AT_MARGIN)
            if arrays and not window.next_character():
                item, arrays = item._replace(error=InputError(f"{item.error} Nothing after it is read.")), 0
        yield item
    if window.damage or arrays:
        yield Item(window.line, None, window.damage or InputError("the array is not closed, so the file is cut short."))


def _next_line(window: _Window) -> Item | None:
    """Return the object that fills the rest of the line, if one does, without parsing the parts that are known."""
    end = window.text.find("\n", window.at, window.at + _LONGEST_LINE)
    if end < 0 or (event := parts_of(window.text[window.at : end].rstrip(",\r"))) is None:
        return None
    window.at = end
    return Item(window.line, event)


def _next_value(window: _Window, in_parts: bool) -> Item:
    """Decode the value at the window's position, reading more of the file as needed."""
    line = window.line
    while True:
        try:
            value, end = _DECODER.raw_decode(window.text, window.at)
        except json.JSONDecodeError as error:
            if window.ended or "\n" in window.text[error.pos :]:  # more text cannot fix it
                return Item(line, None, _syntax_error(window, error))
        except RecursionError:
            return Item(line, None, InputError(TOO_DEEP))
        except ValueError:
            return Item(line, None, InputError("a number has too many digits."))
        else:
            source = window.text[window.at : end]
            window.move(end)
            return (
                Item(line, (in_parts and parts_of(source)) or value)
                if source.isascii() or not _UNDECODED_BYTE.search(source)
                else _in_guessed_encoding(window, line, source)
            )
        held = len(window.text) - window.at
        if held > 4 * MAX_BYTES:  # as indentation does not count towards the limit
            return Item(line, None, InputError(f"the event is larger than {MAX_BYTES >> 20} MiB."))
        window.read_more(max(held, _CHUNK))


def _in_guessed_encoding(window: _Window, line: int, source: str) -> Item:
    """Decode an event that is not UTF-8, as Windows programs may save it. One guess applies to the whole file."""
    window.guess = window.guess or guessed_encoding(window.text.encode(errors="surrogateescape"))
    try:
        text = decode(source.encode(errors="surrogateescape"), window.guess)
        return Item(line, parse_json(text.encode()), guess=window.guess)
    except InputError as error:
        return Item(line, None, error)


def _syntax_error(window: _Window, error: json.JSONDecodeError) -> InputError:
    line = window.line + window.text.count("\n", window.at, error.pos)
    reason = "it is cut short" if not window.text[error.pos : error.pos + 9].strip() else error.msg.removesuffix(" at")
    return InputError(f"this is not JSON: {reason}{f' (line {line})' if line != window.line else ''}.")
