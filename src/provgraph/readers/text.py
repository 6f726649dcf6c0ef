"""Bytes to text, whatever the editor that saved them."""

import codecs
import re

from provgraph.model.errors import InputError, UsageError

# UTF-32 first: its little-endian mark starts with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
    ("\ufeff".encode("gb18030"), "gb18030"),
)
_MIXED = "utf-8 with stray cp1252 bytes"
_DECLARED = re.compile(rb"\A(?:<\?xml[^>]*encoding=[\"']|(?:#[^\n]*\n)?#[^\n]*coding[:=][ \t]*)([\w.-]+)")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
_STRAY = re.compile("[\udc80-\udcff]")
_HALF = re.compile("[\ud800-\udfff]")
_CONTROL = re.compile(r"[\x01-\x08\x0e-\x19\x1c-\x1f]")
_SAMPLE = 4096


def check_encoding(encoding: str | None) -> None:
    try:
        b" ".decode(encoding or "utf-8", "ignore")
    except LookupError:
        raise UsageError(f"{encoding!r} is not a text encoding. Try utf-8, utf-16, cp1252 or gb18030.") from None


def decode(content: bytes, encoding: str | None = None) -> str:
    """The file's text with LF line ends. A byte-order mark wins over `encoding`."""
    return decode_noting(content, encoding)[0]


def decode_noting(content: bytes, encoding: str | None = None) -> tuple[str, list[str]]:
    """The text, and a note if its encoding is in doubt."""
    notes = []
    if marked := next((name for mark, name in _MARKS if content.startswith(mark)), None):
        encoding = marked
    elif encoding is None:
        encoding = _guess(content)
        if encoding != "utf-8":
            notes.append(f"Its encoding is guessed to be {encoding}. If that is wrong, name it with --encoding.")
    elif codecs.lookup(encoding).name == "utf-16":
        encoding = _unmarked_utf16(content) or encoding
    elif not codecs.lookup(encoding).name.startswith("utf") and not content.isascii() and _decodes(content, "utf-8"):
        notes.append(f"It is read as {encoding}, as was asked, but it looks like UTF-8.")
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
    return text, notes


def _with_lf(text: str) -> str:
    """A file whose line ends were converted twice has CR CR LF."""
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _decoded(content: bytes, encoding: str) -> str:
    if encoding == _MIXED:
        text = content.decode("utf-8", "surrogateescape")
        return _STRAY.sub(lambda match: bytes([ord(match.group()) & 0xFF]).decode("cp1252", "replace"), text)
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        raise InputError(
            f"the file is binary, or not {encoding} text (byte 0x{content[error.start]:02x}). "
            "If it is text, name its encoding with --encoding.",
            _with_lf(content[: error.start].decode(encoding, "replace")).count("\n") + 1,
        ) from None
    return text if encoding == "utf-8" else _HALF.sub("\ufffd", text)


def _guess(content: bytes) -> str:
    if wide := _unmarked_utf16(content):
        return wide
    if _decodes(content, "utf-8"):
        return "utf-8"
    if (declared := _DECLARED.match(content[:300])) and _decodes(content, declared[1].decode()):
        return declared[1].decode().lower()
    odd = "".join(_NOT_ASCII.findall(content.decode("utf-8", "surrogateescape")))
    if len(_STRAY.findall(odd)) * 3 < len(odd):
        return _MIXED
    return "gb18030" if _decodes(content, "gb18030") and _reads_as_chinese(content.decode("gb18030")) else "cp1252"


def _unmarked_utf16(content: bytes) -> str | None:
    """Every other byte of an ASCII character is zero."""
    head = content[:_SAMPLE]
    for nuls, others, name in ((head[1::2], head[::2], "utf-16-le"), (head[::2], head[1::2], "utf-16-be")):
        if nuls.count(0) * 5 > len(nuls) and others.count(0) * 5 < nuls.count(0):
            return name
    return None


def _reads_as_chinese(text: str) -> bool:
    """Accents that are misread, as in "Größe" or "ação", give rare characters that stand alone inside words."""
    score = 0
    for run in _NOT_ASCII.finditer(text):
        inside_word = text[run.start() - 1 : run.start()].isalpha() or text[run.end() : run.end() + 1].isalpha()
        common = len(run.group().encode("gb2312", "ignore")) // 2
        if len(run.group()) == 1:
            score += 1 if common and not inside_word else -1
        else:
            score += 2 * common - len(run.group()) if inside_word else len(run.group())
    return score > 0


def _decodes(content: bytes, encoding: str) -> bool:
    try:
        content.decode(encoding)
    except (UnicodeError, LookupError):
        return False
    return True
