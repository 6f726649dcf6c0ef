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
)
_HIGH_RUN = re.compile(rb"[\x80-\xff]+")


def check_encoding(encoding: str | None) -> None:
    try:
        b" ".decode(encoding or "utf-8", "ignore")
    except LookupError:
        raise UsageError(f"{encoding!r} is not a text encoding. Try utf-8, utf-16, cp1252 or gb18030.") from None


def decode(content: bytes, encoding: str | None = None) -> str:
    """The file's text with LF line ends. A byte-order mark wins over `encoding`."""
    encoding = next((name for mark, name in _MARKS if content.startswith(mark)), encoding) or _guess(content)
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content[: error.start].decode(encoding, "replace").count("\n") + 1
        raise InputError(
            f"the file is binary, or not {encoding} text (byte 0x{content[error.start]:02x}). "
            "If it is text, name its encoding with --encoding.",
            line,
        ) from None
    # Files joined with `cat` carry marks in the middle, and DOS tools end theirs with Ctrl-Z.
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\n\ufeff", "\n").lstrip("\ufeff").rstrip("\x1a")
    if "\0" in text:
        raise InputError(
            "the file is binary, not text: it holds a NUL byte.", text.count("\n", 0, text.index("\0")) + 1
        )
    if not text.strip():
        raise InputError("the file is empty.")
    return text


def _guess(content: bytes) -> str:
    head = content[:4096]
    for nuls, others, name in ((head[1::2], head[::2], "utf-16-le"), (head[::2], head[1::2], "utf-16-be")):
        if nuls.count(0) * 2 > len(nuls) and others.count(0) * 10 < len(others):
            return name
    if _decodes(content, "utf-8"):
        return "utf-8"
    # Accented letters stand alone among ASCII ones; Chinese characters take two high bytes each.
    runs = _HIGH_RUN.findall(content)
    paired = sum(len(run) for run in runs if len(run) > 1)
    if paired * 4 >= sum(map(len, runs)) * 3 and _decodes(content, "gb18030"):
        return "gb18030"
    return "cp1252"


def _decodes(content: bytes, encoding: str) -> bool:
    try:
        content.decode(encoding)
    except UnicodeDecodeError:
        return False
    return True
