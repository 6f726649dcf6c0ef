"""What the requests to one server share."""

from collections import OrderedDict
from contextlib import AsyncExitStack
from pathlib import Path
from threading import Lock

from provgraph.api.space import Space, open
from provgraph.model.users import User
from provgraph.server.limits import Limits
from provgraph.spaces import users

_OPEN_SPACES = 64  # each has a connection to the log


class Service:
    """It holds no lock between operations, so other processes use the store as if there were no server."""

    def __init__(self, folder: Path, default_space: str, limits: Limits) -> None:
        self.folder = folder
        self.default_space = default_space
        self.limits = limits
        self.closing = AsyncExitStack()
        # A connection of its own, so that no request waits at the door for another's commit.
        self._door = open(folder, default_space)._store
        self._door.space_id(create=True)
        self._spaces: OrderedDict[str, Space] = OrderedDict()
        self._lock = Lock()

    def authenticate(self, token: str) -> User | None:
        return users.authenticate(self._door.log(), token)

    def space_names(self) -> list[str]:
        return list(self._door.log().spaces())

    def space(self, name: str) -> Space:
        with self._lock:
            space = self._spaces.pop(name) if name in self._spaces else open(self.folder, name)
            self._spaces[name] = space
            if len(self._spaces) > _OPEN_SPACES:
                self._spaces.popitem(last=False)  # it closes when its last request lets go of it
            return space
