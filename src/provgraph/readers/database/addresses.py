"""Checks a database's address, which is stored, and looks up its password, which never is."""

import os
import re
from urllib.parse import quote, quote_plus

from provgraph.model.errors import ProvgraphError, UsageError
from provgraph.model.secrets import MASK, address_holds_secret


def check_address(address: str) -> None:
    """Raise `UsageError` unless this is a SQLAlchemy URL without a password. The message never repeats it."""
    if address_holds_secret(address):
        raise UsageError(
            "The address is stored, so it must hold no password. "
            "Put that in an environment variable, and give the variable's name with --password-variable."
        )
    if not re.match(r"[a-z][a-z0-9_]*(\+\w+)?://", address):
        raise UsageError("The address must be a SQLAlchemy URL, such as postgresql://user@host/database.")


def password_from(variable: str | None) -> str | None:
    """Return the password in an environment variable, or None if no variable is named."""
    if variable and variable not in os.environ:
        raise ProvgraphError(f"The environment variable {variable}, which should hold the password, is not set.")
    return os.environ[variable] if variable else None


def mask_password(password: str | None, text: str) -> str:
    """Mask a password in a driver's error message, also in its URL-encoded forms."""
    for form in (password, quote(password, safe=""), quote_plus(password)) if password else ():
        text = text.replace(form, MASK)
    return text
