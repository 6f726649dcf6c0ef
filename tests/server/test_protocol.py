"""Clients that stop sending in the middle of a request."""

import socket
import time
from contextlib import ExitStack, suppress

import pytest

from tests.server.serving import Server

POST = "POST /api/v1/lineage HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {}\r\n"
HEALTH = "GET /health HTTP/1.1\r\nHost: a\r\n\r\n"


@pytest.fixture(scope="module")
def hasty(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("hasty") / "store", "--request-seconds", 0.5) as server:
        yield server
        assert "Traceback" not in server.said(), server.said()


def connected(server):
    return socket.create_connection(("127.0.0.1", server.port), timeout=30)


def statuses(connection):
    """Return the status of each response that arrives before the server closes the connection."""
    answer = b"".join(iter(lambda: connection.recv(65536), b""))
    return [int(part[:3]) for part in answer.split(b"HTTP/1.1 ")[1:]]


def test_half_sent_requests_are_closed(hasty):
    post = POST.format(hasty.tokens["writer"])
    cases = {
        "": [],
        "GET /hea": [408],
        post: [408],
        post + "Content-Length: 10\r\n\r\n{": [408],
        post + "Transfer-Encoding: chunked\r\n\r\n1\r\n{\r\n": [408],
        post + "Expect: 100-continue\r\nContent-Length: 10\r\n\r\n": [100, 408],
        POST.format("wrong") + "Content-Length: 10\r\n\r\n{": [401],
        HEALTH + "GET /hea": [200, 408],
    }
    with ExitStack() as opened:
        connections = {text: opened.enter_context(connected(hasty)) for text in cases}
        for text, connection in connections.items():
            connection.sendall(text.encode())
        assert {text: statuses(connection) for text, connection in connections.items()} == cases


@pytest.mark.parametrize("rest", ["X-Slow: ", "Content-Length: 9999\r\n\r\n"])
def test_a_request_that_trickles_in_is_closed(hasty, rest):
    with connected(hasty) as connection:
        connection.sendall((POST.format(hasty.tokens["writer"]) + rest).encode())
        sent = 0
        with suppress(ConnectionError):
            while sent < 600:
                time.sleep(0.05)
                sent += connection.send(b"a")
        assert sent < 600


def test_a_slow_answer_is_waited_for(hasty, fresh):
    with hasty.local(fresh) as space, connected(hasty) as connection:
        with space._store.writing():
            token = f"Authorization: Bearer {hasty.tokens['reader']}"
            connection.sendall(f"GET /spaces/{fresh}/api/v1/jobs HTTP/1.1\r\nHost: a\r\n{token}\r\n\r\n".encode())
            time.sleep(1.2)
        assert statuses(connection) == [200]
