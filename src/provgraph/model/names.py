"""What identifies a dataset or a column, and how it is spelled."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

DEFAULT_NAMESPACE = "default"
DATASET_TYPES = ("table", "view", "result", "routine", "file", "entity", "report", "model", "term")
FACT = ("", "fact")


class Name(NamedTuple):
    """The identity of an object: its parts after case folding, without the dialect's built-in schema.

    A dataset that is not in a database starts with an empty part, which no SQL name can have.
    """

    namespace: str
    dataset: tuple[str, ...]
    column: str | None = None

    def whole(self) -> "Name":
        """The dataset that this object is or belongs to."""
        return tuple.__new__(Name, (self[0], self[1], None))  # twice as quick as Name(...), and called for every edge

    def child(self, column: str) -> "Name":
        return tuple.__new__(Name, (self[0], self[1], column))


class Column(NamedTuple):
    key: str
    name: str
    type: str = ""


@dataclass(frozen=True, slots=True)
class Dataset:
    """A dataset as one job names it, with the columns that the job names or defines."""

    name: Name
    parts: tuple[str, ...]
    type: str = "dataset"  # or one of DATASET_TYPES, once a definition says which
    written: tuple[str, ...] = ()
    columns: tuple[Column, ...] = ()
    descriptions: tuple[tuple[str, str], ...] = ()  # by column key, in their order; its own is first, under no key
    tags: tuple[tuple[str, str], ...] = ()  # by column key, as descriptions are; a key may have several
    owners: tuple[tuple[str, str], ...] = ()  # likewise

    @property
    def label(self) -> str:
        return ".".join(self.parts)

    def by_key(self, pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
        """Group its tags or owners by column key, sorted. Those of a column that it does not list are left out."""
        grouped: dict[str, list[str]] = {}
        keys = {"", *(column.key for column in self.columns)} if pairs else ()
        for key, text in sorted(set(pairs)):
            if text and key in keys:
                grouped.setdefault(key, []).append(text)
        return grouped


def result_name(namespace: str, job: str, suffix: str) -> Name:
    """The dataset of a bare SELECT. It belongs to its job, so it never merges with a table or another file's."""
    return Name(namespace, ("", "result", job, suffix))


def routine_name(namespace: str, routine: tuple[str, ...], suffix: str = "") -> Name:
    """The dataset of what a routine returns. Its callers can name it from any file."""
    return Name(namespace, ("", "routine", suffix, *routine))


def fact_name(namespace: str, kind: str, *key: str) -> Name:
    """Where files pool what they know. Its shape holds the columns that all other files define under it."""
    return Name(namespace, (*FACT, kind, *key))


def is_fact(name: Name) -> bool:
    return name.dataset[:2] == FACT


def typeable(parts: Iterable[str]) -> str:
    """A dotted name as a user would type it, quoted only where a part holds a dot.

    >>> typeable(["sales", "v1.2", "id"])
    'sales."v1.2".id'
    """
    return ".".join('"' + part.replace('"', '""') + '"' if "." in part else part for part in parts)


def some(names: Sequence[str], most: int = 3) -> str:
    """List the first names, and count the rest."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if names[most:] else "")
