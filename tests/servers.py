"""Throw-away real servers, each in a folder of its own and on a free loopback port."""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import pytest

from tests.support import ROOT

_databases = count(1)


def program(name, *patterns):
    """On PATH, beside Python, in the checkout's `.tools`, or where Debian puts it. In CI it must be there."""
    usual = [str(path) for pattern in patterns for path in sorted(Path("/").glob(pattern), reverse=True)]
    own = [str(Path(sys.executable).parent), str(ROOT / ".tools/virtuoso/bin")]
    folders = [*usual, os.environ.get("PATH", ""), *own]
    found = shutil.which(name, path=os.pathsep.join(folders))
    if found is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{name} is not installed")
    return found


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Server:
    """A test may `stop` it and `start` it again, at the same address and with the same data."""

    stop_signal = signal.SIGKILL
    user = None

    def __init__(self, folder):
        self.folder = folder
        self.port = free_port()
        self.process = None

    def start(self):
        log = self.folder / "server.log"
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                self.command(), cwd=self.folder, stdin=subprocess.DEVNULL, stdout=output, stderr=output, user=self.user
            )
        deadline = time.monotonic() + 180
        while not self.answers():
            assert self.process.poll() is None, log.read_text(errors="replace")
            assert time.monotonic() < deadline, f"{self.command()[0]} did not start"
            time.sleep(0.05)

    def stop(self):
        if self.process is not None:
            self.process.send_signal(self.stop_signal)
            self.process.wait(120)
            self.process = None

    @contextmanager
    def down(self):
        self.stop()
        try:
            yield
        finally:
            self.start()


class PostgreSQL(Server):
    stop_signal = signal.SIGQUIT  # which takes its children with it
    password = "s3cret-for-tests"

    def __init__(self, folder):
        super().__init__(folder)
        initdb = Path(program("initdb", "usr/lib/postgresql/*/bin")).resolve()
        self._postgres = initdb.with_name("postgres")
        (folder / "password").write_text(self.password)
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            self.user = pwd.getpwnam("nobody").pw_uid
            os.chown(folder, self.user, -1)
        options = [
            "-D",
            "data",
            "-U",
            "tester",
            "-A",
            "password",
            "--pwfile",
            "password",
            "-E",
            "UTF8",
            "--locale",
            "C",
            "--no-sync",
        ]
        made = subprocess.run([initdb, *options], cwd=folder, user=self.user, capture_output=True, text=True)
        assert made.returncode == 0, made.stderr

    def command(self):
        settings = ["listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off", "shared_buffers=32MB"]
        return [self._postgres, "-D", "data", "-p", str(self.port), *(f"--{setting}" for setting in settings)]

    def url(self, database="postgres"):
        return f"postgresql://tester:{self.password}@127.0.0.1:{self.port}/{database}"

    def answers(self):
        import psycopg

        try:
            psycopg.connect(self.url(), connect_timeout=5).close()
        except psycopg.OperationalError:
            return False
        return True

    def new_database(self):
        import psycopg

        name = f"test{next(_databases)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)


class SparqlServer(Server):
    def answers(self):
        try:
            with urllib.request.urlopen(f"{self.query_url}?query=ASK%7B%7D", timeout=5):
                return True
        except OSError:
            return False


class OxigraphServer(SparqlServer):
    credentials = None

    def __init__(self, folder):
        super().__init__(folder)
        self.query_url, self.update_url = (f"http://127.0.0.1:{self.port}/{route}" for route in ("query", "update"))

    def command(self):
        return [program("oxigraph"), "serve", "--location", "data", "--bind", f"127.0.0.1:{self.port}"]


class Virtuoso(SparqlServer):
    """Writing needs the account that a new database has. Results are cut early, so that tests meet the limit."""

    credentials = ("dba", "dba")
    max_rows = 1000

    def __init__(self, folder):
        super().__init__(folder)
        self.query_url = f"http://127.0.0.1:{self.port}/sparql"
        self.update_url = f"{self.query_url}-auth"
        (folder / "virtuoso.ini").write_text(
            "[Database]\nDatabaseFile=v.db\nErrorLogFile=v.log\nTransactionFile=v.trx\nxa_persistent_file=v.pxa\n"
            "[TempDatabase]\nDatabaseFile=temp.db\nTransactionFile=temp.trx\n"
            f"[Parameters]\nServerPort=127.0.0.1:{free_port()}\nDisableUnixSocket=1\nNumberOfBuffers=10000\n"
            "MaxDirtyBuffers=6000\nMaxQueryMem=200M\nCaseMode=2\nSchedulerInterval=0\n"
            f"[HTTPServer]\nServerPort=127.0.0.1:{self.port}\nServerThreads=20\nServerRoot=.\n"
            f"[SPARQL]\nResultSetMaxRows={self.max_rows}\n"
        )

    def command(self):
        return [program("virtuoso-t"), "+foreground", "+configfile", "virtuoso.ini"]


@contextmanager
def running(kind):
    # Not under pytest's own folder, which no other user may enter.
    with tempfile.TemporaryDirectory(prefix=f"provgraph-{kind.__name__.lower()}-") as folder:
        server = kind(Path(folder))
        try:
            server.start()
            yield server
        finally:
            server.stop()


@pytest.fixture(scope="session")
def postgres():
    with running(PostgreSQL) as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    """A new, empty database."""
    return postgres.new_database()


@pytest.fixture(scope="session")
def oxigraph_server():
    with running(OxigraphServer) as server:
        yield server


@pytest.fixture(scope="session")
def virtuoso():
    with running(Virtuoso) as server:
        yield server
