"""Reads settings files in TOML."""

import tomllib
import warnings
from pathlib import Path
from typing import Any

from provgraph.model.errors import InputError, UsageError
from provgraph.readers.files.text import decode, guess_note, guessed_encoding

_MAX_BYTES = 16 * 2**20


def settings_text(path: Path) -> str:
    """Return the text of a settings file. Raises `UsageError` if it cannot be read, or is too large."""
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_BYTES + 1)
        if len(content) > _MAX_BYTES:
            raise UsageError(f"{path}: it is larger than {_MAX_BYTES >> 20} MiB, which is the limit.")
        text = decode(content)
        if guess := guessed_encoding(content):
            warnings.warn(f"{path}: {guess_note(guess)}", stacklevel=1)
        return text
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}.") from None
    except InputError as error:
        raise UsageError(f"{path}:{error.line}: {error}") from None


def read_toml(path: Path) -> dict[str, Any]:
    """Parse a TOML file. Raises `UsageError` with the file's path if it is not valid."""
    text = settings_text(path)
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise UsageError(f"{path}: its tables are nested too deeply.") from None
    except tomllib.TOMLDecodeError as error:
        advice = " Put text that has a backslash in single quotes." if "\\" in str(error) else ""
        raise UsageError(f"{path}: this is not valid TOML: {error}.{advice}") from None
    except ValueError:  # Python's own limit
        raise UsageError(f"{path}: a number has thousands of digits. Put it in quotes.") from None
