"""A quick look into a file of unknown encoding, to tell its format."""

_HEAD = 2**16


def head(content: bytes, size: int = _HEAD) -> str:
    """The ASCII at the start of a file, in any encoding that extends it, and in UTF-16 and UTF-32.

    >>> head(' {"é": 1}'.encode("utf-16"))
    '{"": 1}'
    """
    start = content[:size].removeprefix("\ufeff".encode("gb18030"))
    return start.replace(b"\0", b"").decode("ascii", "ignore").lstrip()
