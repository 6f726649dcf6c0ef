"""A database's address, which is stored, and its password, which never is."""

import os
import re
from urllib.parse import quote, quote_plus

from provgraph.model.errors import ProvgraphError, UsageError
from provgraph.model.secrets import MASK, address_holds_secret


def check_address(address: str) -> None:
    """No message repeats the address, in case it holds a password."""
    if address_holds_secret(address):
        raise UsageError(
            "The address is stored, so it must hold no password. "
            "Put that in an environment variable, and give the variable's name with --password-variable."
        )
    if not re.match(r"[a-z][a-z0-9_]*(\+\w+)?://", address):
        raise UsageError("The address must be one of SQLAlchemy's, such as postgresql://user@host/database.")


def password_in(variable: str | None) -> str | None:
    if variable and variable not in os.environ:
        raise ProvgraphError(f"The environment variable {variable}, which should hold the password, is not set.")
    return os.environ[variable] if variable else None


def without(password: str | None, text: str) -> str:
    """Drivers may repeat what they were given."""
    for form in (password, quote(password, safe=""), quote_plus(password)) if password else ():
        text = text.replace(form, MASK)
    return text
