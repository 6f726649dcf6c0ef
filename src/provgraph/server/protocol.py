"""uvicorn's quick HTTP parser, with the limit on headers that only its slow one has, and one on time."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from provgraph.server.limits import HEAD_BYTES, LEAST_BODY_RATE

_TIMEOUT = b"HTTP/1.1 408 Request Timeout\r\nconnection: close\r\ncontent-length: 0\r\n\r\n"


class BoundedProtocol(HttpToolsProtocol):
    _unparsed = 0  # bytes since the last piece of a body or the end of the headers, so that trailers count too
    _begun = False  # a request has started to arrive, and is not whole yet
    _deadline = 0.0
    patience: float  # seconds

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._wait_anew()
        self._watch = self.loop.call_at(self._deadline, self._check)

    def connection_lost(self, exc: Exception | None) -> None:
        self._watch.cancel()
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
        self._wait_anew()
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._unparsed = 0
        self._deadline = min(self._deadline + len(body) / LEAST_BODY_RATE, self.loop.time() + self.patience)
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._begun = False
        super().on_message_complete()

    def on_response_complete(self) -> None:
        self._wait_anew()
        super().on_response_complete()

    def _wait_anew(self) -> None:
        self._deadline = self.loop.time() + self.patience

    def _check(self) -> None:
        """One timer serves the whole connection, so a request costs none."""
        cycle = self.cycle
        answering = cycle is not None and not cycle.response_complete
        if answering and (not cycle.more_body or cycle.waiting_for_100_continue or self.flow.read_paused):
            self._wait_anew()  # it is the client that waits
        if self.loop.time() < self._deadline:
            self._watch = self.loop.call_at(self._deadline, self._check)
            return
        if self._begun and not (cycle and cycle.more_body and cycle.response_started):
            self.transport.write(_TIMEOUT)
        self.transport.close()
