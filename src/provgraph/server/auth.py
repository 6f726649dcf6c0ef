"""Authenticates requests, and checks their roles."""

from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from provgraph.api.hosting.store import browser_token
from provgraph.model.errors import StoreError
from provgraph.model.users import EVERY, AccessError, User
from provgraph.server.errors import Refusal
from provgraph.server.service import Service

_CHALLENGE = {"WWW-Authenticate": 'Bearer realm="provgraph"'}
_SIGN_IN = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta name="color-scheme" content="light dark"><title>Sign in to provgraph</title><link rel="icon" href="data:,">
<main style="font: 1rem/1.5 system-ui; max-width: 32rem; margin: 15vh auto; padding: 1rem">
<h1>provgraph</h1><p>{message}</p>
<form><label>Token <input name="token" type="password" required autofocus></label> <button>Sign in</button></form>
<p>An administrator makes one with <code>provgraph user add NAME --role reader</code>.</p></main></html>
"""
_UNKNOWN = "The token is not known here. It may have been revoked."


def identify(service: Service, request: Request) -> User:
    """Return the user whose token or cookie a request carries, or refuse it with 401."""
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    token = token.strip() if scheme.lower() == "bearer" else request.cookies.get(_cookie_name(request), "")
    if not token:
        raise Refusal(401, AccessError("A token is needed, as `Authorization: Bearer TOKEN`."), _CHALLENGE)
    user = service.authenticate(token, "curator" if request.method == "GET" else "reader")
    if user is None:
        raise Refusal(401, AccessError(_UNKNOWN), _CHALLENGE)
    return user


def require_on_space(
    service: Service, user: User, role: str, space: str, creates: bool = False, named: bool = True
) -> None:
    """Refuse a user who lacks a role on a space.

    A space that the user cannot read is reported as missing, and its name is given only if the request `named` it.
    """
    if creates and user.holds(role, space):
        return
    if not user.holds("reader", space) or space not in service.store.space_names():
        unknown = f'There is no space "{space}", or {user.name} has no role on it.'
        unnamed = f"Name a space on which {user.name} has a role: with --space, or with /spaces/NAME before the route."
        raise Refusal(404, StoreError(unknown if named else unnamed))
    if not user.holds(role, space):
        raise AccessError(f'This needs the role {role} on the space "{space}". {user.name} is {user.role_on(space)}.')


def require_on_store(user: User, role: str, what: str = "This") -> None:
    """Refuse a user who lacks a role on all spaces."""
    if not user.holds(role, EVERY):
        raise AccessError(f"{what} needs the role {role} on all spaces, which {user.name} does not have.")


def is_browser(request: Request) -> bool:
    return request.method == "GET" and request.headers.get("accept", "").startswith("text/html")


def sign_in(service: Service, request: Request) -> Response:
    """Exchange the token in a link for a read-only cookie, and redirect to the address without the token."""
    token = request.query_params["token"].strip()
    if service.authenticate(browser_token(token), "reader") is None:
        return sign_in_form(_UNKNOWN)
    # Relative, so that it works behind a proxy and cannot lead to another site.
    url = request.url.remove_query_params("token")
    response = RedirectResponse(f"./{url.path.rpartition('/')[2]}{'?' * bool(url.query)}{url.query}", 303)
    response.set_cookie(_cookie_name(request), browser_token(token), httponly=True, secure=url.scheme == "https")
    return response


def sign_in_form(message: str = "This server asks for a token.") -> Response:
    return HTMLResponse(_SIGN_IN.replace("{message}", message), 401, _CHALLENGE)


def _cookie_name(request: Request) -> str:
    """Return a name that includes the port, so that two servers on one host keep separate cookies."""
    port = request.headers.get("host", "").rpartition(":")[2]
    return f"provgraph{port if port.isdecimal() else ''}"
