"""uvicorn's fast HTTP parser, with a time limit and the header size limit that only its slow parser has."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from provgraph.server.limits import HEAD_BYTES, LEAST_BODY_RATE

_TIMEOUT = b"HTTP/1.1 408 Request Timeout\r\nconnection: close\r\ncontent-length: 0\r\n\r\n"


class BoundedProtocol(HttpToolsProtocol):
    _unparsed = 0  # bytes since the last piece of a body or the end of the headers, so that trailers count too
    _begun = False  # a request has started to arrive, and is not complete yet
    _deadline = 0.0
    request_seconds: float

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._reset_deadline()
        self._timer = self.loop.call_at(self._deadline, self._check)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._unparsed += len(data)
        super().data_received(data)
        if self._unparsed > HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response("The headers are too large.")

    def on_message_begin(self) -> None:
        self._begun = True
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._unparsed = 0
        self._reset_deadline()
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._unparsed = 0
        self._deadline = min(self._deadline + len(body) / LEAST_BODY_RATE, self.loop.time() + self.request_seconds)
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._begun = False
        super().on_message_complete()

    def on_response_complete(self) -> None:
        self._reset_deadline()
        super().on_response_complete()

    def _reset_deadline(self) -> None:
        self._deadline = self.loop.time() + self.request_seconds

    def _check(self) -> None:
        """Close the connection if its deadline has passed. One timer serves all its requests."""
        cycle = self.cycle
        answering = cycle is not None and not cycle.response_complete
        if answering and (not cycle.more_body or cycle.waiting_for_100_continue or self.flow.read_paused):
            self._reset_deadline()  # the client is waiting for the server
        if self.loop.time() < self._deadline:
            self._timer = self.loop.call_at(self._deadline, self._check)
            return
        if self._begun and not (cycle and cycle.more_body and cycle.response_started):
            self.transport.write(_TIMEOUT)
        self.transport.close()
