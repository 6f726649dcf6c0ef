"""The user that new records are attributed to."""

from contextvars import ContextVar

# A server sets it for each request. Otherwise records name nobody, as whoever can open the folder could be anybody.
authenticated_user: ContextVar[str | None] = ContextVar("authenticated_user", default=None)
