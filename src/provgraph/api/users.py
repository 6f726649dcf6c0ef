"""The methods of a space that manage who may use its store through a server."""

from collections.abc import Sequence

from provgraph.api.access import Access
from provgraph.model.users import NewToken, TaskPermission, User
from provgraph.spaces import users


class Users(Access):
    def users(self) -> list[User]:
        """The store's users, with their roles, their permissions on tasks, and the ids of their tokens."""
        return users.users(self._store.log())

    def add_user(self, name: str, roles: Sequence[str]) -> NewToken:
        """Add a user, with a first token. A role such as `writer` is on all spaces, and `writer:dev,test` on those."""
        return users.add(self._store.log(create=True), name, roles)

    def remove_user(self, name: str) -> None:
        """Remove a user and their tokens. Their records go on naming them."""
        users.remove(self._store.log(), name)

    def add_token(self, user: str, label: str | None = None) -> NewToken:
        """Give a user one more token."""
        return users.add_token(self._store.log(), user, label)

    def grant(self, user: str, *, roles: Sequence[str] = (), run: Sequence[str] = (), edit: Sequence[str] = ()) -> User:
        """Grant roles, or permission to run or edit some of this space's tasks (`*` for all)."""
        return users.grant(self._store.log(), user, roles, self._permissions(run, edit))

    def revoke(
        self,
        user: str,
        *,
        roles: Sequence[str] = (),
        run: Sequence[str] = (),
        edit: Sequence[str] = (),
        tokens: Sequence[str] = (),
    ) -> User:
        """Take back what `grant` gave, or tokens by their ids (`all` for all). It holds from the next request on."""
        return users.revoke(self._store.log(), user, roles, self._permissions(run, edit), _several(tokens))

    def _permissions(self, run: Sequence[str], edit: Sequence[str]) -> list[TaskPermission]:
        given = {"run": run, "edit": edit}
        return [TaskPermission(self._store.space, task, may) for may in given for task in _several(given[may])]


def _several(names: Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names
