"""The page's own files."""

from hashlib import sha256
from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from provgraph.exports.diagram.viewing import VIEWER

_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_FILES = {
    path.name: path
    for path in (*(Path(__file__).parent / "static").iterdir(), *VIEWER.glob("viewer.*"))
    if path.suffix in _TYPES
}
# Nothing comes from elsewhere, and no text can become a script.
_POLICY = "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'; object-src 'none'"


def index(request: Request) -> Response:
    """The web page."""
    return static("index.html", request)


def static(name: str, request: Request) -> Response:
    """A script or a style sheet of the web page."""
    if name not in _FILES:
        raise HTTPException(404)
    content = _FILES[name].read_bytes()
    tag = f'"{sha256(content).hexdigest()[:20]}"'
    headers = {"ETag": tag, "Cache-Control": "private, no-cache", "Content-Security-Policy": _POLICY}
    if request.headers.get("if-none-match") == tag:
        return Response(status_code=304, headers=headers)
    return Response(content, headers=headers, media_type=_TYPES[_FILES[name].suffix])
