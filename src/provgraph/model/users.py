"""Who may do what through a server."""

from dataclasses import dataclass, field

from provgraph.model.errors import ProvgraphError

ROLES = ("reader", "writer", "curator", "admin")  # each may do all that those before it may
EVERY = "*"  # stands for every space


class AccessError(ProvgraphError):
    """A server does not know the token, or its user may not do that."""


@dataclass(frozen=True, slots=True)
class Token:
    id: str
    label: str | None
    created: str


@dataclass(frozen=True, slots=True)
class User:
    name: str
    roles: dict[str, str]  # by space
    tokens: list[Token] = field(default_factory=list)

    def role_on(self, space: str) -> str | None:
        held = [self.roles[name] for name in (EVERY, space) if name in self.roles]
        return max(held, key=ROLES.index, default=None)

    def holds(self, role: str, space: str) -> bool:
        own = self.role_on(space)
        return own is not None and ROLES.index(own) >= ROLES.index(role)


@dataclass(frozen=True, slots=True)
class NewToken:
    """The only time that a token is seen."""

    user: str
    id: str
    token: str = field(repr=False)
