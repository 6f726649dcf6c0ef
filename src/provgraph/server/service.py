"""What the requests to one server share."""

import logging
from collections import OrderedDict
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from threading import Lock
from typing import TypeVar

from provgraph.admin import users
from provgraph.api.space import Space, open
from provgraph.model.errors import ProvgraphError, StoreError
from provgraph.model.users import User
from provgraph.server import child_jobs
from provgraph.server.checkpoints import Checkpoints
from provgraph.server.concurrency import Turns
from provgraph.server.failures import Refusal
from provgraph.server.intake import Intake
from provgraph.server.limits import CHORES, METHODS, QUERIES, SURVEY_FACTOR, Limits
from provgraph.server.sandbox import Ended, Sandbox
from provgraph.storage.log import Head
from provgraph.storage.store import Store

_T = TypeVar("_T")
_OPEN_SPACES = 64  # each has a connection to the log


class Service:
    """It holds no lock between operations, so other processes use the store as if there were no server."""

    def __init__(self, folder: Path, default_space: str, limits: Limits) -> None:
        self.folder = folder
        self.default_space = default_space
        self.limits = limits
        # A connection of its own, so that no request waits at the door for another's commit.
        self._door = open(folder, default_space)._store
        self._door.space_id(create=not self._door.parts.is_read_only)
        self._spaces: OrderedDict[str, Space] = OrderedDict()
        self._lock = Lock()
        self._levelled: dict[str, tuple[int, Head]] = {}
        self.intake = Intake()
        self.checkpoints = Checkpoints(folder, limits.query_seconds)
        self.queries, self._chores = Sandbox(limits.query_memory_mb, idle=QUERIES), Sandbox(None, idle=1)
        self.method_turns, self.query_turns, self._chore_turns = Turns(METHODS), Turns(QUERIES), Turns(CHORES)
        self._question_turns = Turns(QUERIES)  # of their own, so that runaway SPARQL keeps no trace waiting

    def close(self) -> None:
        for part in (self.queries, self._chores, self.checkpoints, self.intake.indexing):
            part.close()
        for space in self._spaces.values():  # a signal ends the server before Python would
            space.close()

    async def index_events(self, space: Space, user: User) -> None:
        if self.intake.indexing.awaits(space._store):
            await self.method_turns.run(user.name, partial(self.intake.indexing.finish, space._store))

    async def chore(self, space: Space, user: User, work: Callable[[Space], _T]) -> _T:
        """Do some work on a space in a child process."""
        seconds = self.limits.load_seconds
        run = partial(self._chores.run, partial(child_jobs.as_user, self.folder, space.name, user.name, work), seconds)
        try:
            return await self._chore_turns.run(user.name, run)
        except Ended as ended:
            cause = self.cause(ended, seconds) if ended.cause == "time" else "crashed"
            advice = "Each file is at its old or its new revision. Try fewer at once, or work on the server's machine."
            raise Refusal(422, ProvgraphError(f"The work {cause}. {advice}")) from None

    async def question(
        self, space: Space, user: User, work: Callable[[Space], _T], surveys: bool, others: Iterable[str] = ()
    ) -> _T:
        """Read a space, and perhaps `others`, in a child process that has the limits of a query."""
        seconds = self.limits.query_seconds * (SURVEY_FACTOR if surveys else 1)

        def run() -> _T:
            for name in {space.name, *others}:
                self._await_level(self.space(name)._store)
            return self.queries.run(partial(child_jobs.as_user, self.folder, space.name, user.name, work), seconds)

        try:
            return await self._question_turns.run(user.name, run)
        except Ended as ended:
            advice = "Narrow it, or ask on the server's machine."
            raise Refusal(422, ProvgraphError(f"The question {self.cause(ended, seconds)}. {advice}")) from None

    def cause(self, ended: Ended, seconds: float) -> str:
        return {
            "time": f"ran for {seconds:g} seconds, which is this server's limit",
            "memory": f"needed more than {self.limits.query_memory_mb:,} MB, which is this server's limit",
            "crash": "crashed the process that ran it",
        }[ended.cause]

    def _await_level(self, store: Store) -> None:
        """Waiting for a writer, and indexing what it left, must not count against a question's time."""
        space = store.space_id()
        with store.parts.locked(space, exclusive=False):
            place = (space, store.log().head(space))
        if self._levelled.get(store.space) != place:
            with store.reading():
                self._levelled[store.space] = place

    @property
    def answers_at_once(self) -> bool:
        """Whether users can be looked up without waiting: no writer blocks a reader of a SQLite file."""
        return self._door.parts.configuration.log is None

    def authenticate(self, token: str, in_browser: str) -> User | None:
        try:
            return users.authenticate(self._door.log(), token, in_browser)
        except StoreError as error:  # it may name the database, and nobody knows yet who is asking
            logging.getLogger("provgraph.server").warning("%s", error)
            raise StoreError("The record log does not answer. Try again later.") from None

    def space_names(self) -> list[str]:
        return list(self._door.log().spaces())

    def space(self, name: str) -> Space:
        with self._lock:
            space = self._spaces.pop(name) if name in self._spaces else open(self.folder, name)
            self._spaces[name] = space
            if len(self._spaces) > _OPEN_SPACES:
                self._spaces.popitem(last=False)  # it closes when its last request lets go of it
            return space
