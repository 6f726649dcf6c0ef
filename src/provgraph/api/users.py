"""The methods of a space that manage who may use its store through a server."""

from collections.abc import Sequence

from provgraph.admin import users
from provgraph.api.access import Access
from provgraph.model.users import NewToken, User


class Users(Access):
    def users(self) -> list[User]:
        """The store's users, with their roles and the ids of their tokens."""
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

    def grant(self, user: str, roles: Sequence[str]) -> User:
        """Grant roles. Each replaces the one that the user had on the same space."""
        return users.grant(self._store.log(), user, roles)

    def revoke(self, user: str, roles: Sequence[str] = (), *, tokens: Sequence[str] = ()) -> User:
        """Take back roles, or tokens by their ids (`all` for all). It holds from the next request on."""
        return users.revoke(self._store.log(), user, roles, [tokens] if isinstance(tokens, str) else tokens)
