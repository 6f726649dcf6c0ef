from contextlib import ExitStack
from itertools import count

import pytest
import tomli_w

import provgraph
from tests.support import write

ENGINES = {"oxigraph": "oxigraph_server", "virtuoso": "virtuoso"}


class Setup:
    """One store, in some log and some engine. Each folder that it makes is like a machine that shares them."""

    def __init__(self, request, log, engine):
        self._request, self._numbers = request, count()
        self.tables, self.opened = {}, ExitStack()
        self.database = request.getfixturevalue("postgres") if log == "postgres" else None
        self.server = request.getfixturevalue(ENGINES[engine]) if engine in ENGINES else None
        environment = request.getfixturevalue("monkeypatch")
        if self.database:
            environment.setenv("PGPASSWORD", self.database.password)
            self.tables["log"] = {"url": self.database.new_database().replace(f":{self.database.password}", "")}
        if self.server:
            self.tables["graphs"] = {"url": self.server.query_url, "update_url": self.server.update_url, "retries": 1}
            for name, value in zip(("USER", "PASSWORD"), self.server.credentials or (), strict=False):
                environment.setenv(f"PROVGRAPH_GRAPHS_{name}", value)

    def folder(self):
        """Without PostgreSQL there is only one."""
        folder = self._request.getfixturevalue("tmp_path") / f"store{next(self._numbers) if self.database else ''}"
        return write(folder, {"store.toml": tomli_w.dumps(self.tables)} if self.tables else {})

    def open(self, space=None):
        return self.opened.enter_context(provgraph.open(self.folder(), space))


@pytest.fixture
def setups(request):
    """Make a `Setup` from a name such as postgres+virtuoso."""
    with ExitStack() as made:

        def setup(name):
            one = Setup(request, *name.split("+"))
            made.push(one.opened)
            return one

        yield setup


@pytest.fixture(params=["sqlite+embedded", "postgres+embedded", "sqlite+oxigraph", "postgres+virtuoso"])
def setup(request, setups):
    """Each log and each engine, and each of the four ways of locking."""
    return setups(request.param)
