"""Looks ahead at what a script does to the tables that it creates, which decides how they are traced."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sqlglot import exp

from provgraph.readers.sql.parse.statement import Statement
from provgraph.readers.sql.tables import Tables


class Fork(NamedTuple):
    """A branch of an IF, or a handler, that contains a statement."""

    construct: int
    branch: int
    fails: bool  # it exits early, so a successful run keeps what it drops


def _reaches(start: Sequence[Fork], end: Sequence[Fork]) -> bool:
    """Return whether a successful run can get from a statement in some branches to a later one in others."""
    taken = {fork.construct for fork in start}
    return all(fork in start or not (fork.fails or fork.construct in taken) for fork in end)


def find_dropped_later(script: Sequence[Statement], forks: Sequence[Sequence[Fork]], tables: Tables) -> set[int]:
    """Return the positions of the statements that create a table which a later one drops or renames away.

    It also records in `tables` the renamed tables that are dropped later, and the created ones that the script fills.
    """
    positions = set()
    removed: defaultdict[tuple[str, ...], list[Sequence[Fork]]] = defaultdict(list)
    filled: set[tuple[str, ...]] = set()

    def key(name: exp.Expr) -> tuple[str, ...]:
        parts = [tables.rules.part(part).key for part in name.parts] if isinstance(name, exp.Table) else []
        mark = ["#"] if parts and name.this and name.this.args.get("temporary") else []
        return (*mark, *(parts[1:] if len(parts) == 2 and parts[0] == tables.rules.built_in_schema else parts))

    for position in reversed(range(len(script))):
        tree, here = script[position].tree, forks[position]
        if isinstance(tree, exp.Drop):
            for name in tree.args["tables"] if tree.args.get("kind") in ("TABLE", "VIEW") else ():
                removed[key(name)].append(here)
        elif isinstance(tree, exp.Insert | exp.Merge | exp.MultitableInserts):
            changes = tree.find_all(exp.Insert) if isinstance(tree, exp.MultitableInserts) else [tree]
            filled.update(key(table_name(change.this)) for change in changes)
        elif created := (tree if isinstance(tree, exp.Create) else into_clause(tree)):
            name = table_name(created.this)
            is_dropped = key(name) and any(_reaches(here, there) for there in removed[key(name)])
            if is_dropped and created.args.get("kind") != "SYNONYM":
                positions.add(position)
            if key(name) in filled:
                tables.filled.add(id(name))
        for old, new in reversed(list(_renames(tree))):
            if any(_reaches(here, there) for there in removed[key(new)]):
                tables.short_lived.add(id(new))
            removed[key(old)].append(here)
    return positions


def table_name(syntax: exp.Expr) -> exp.Expr:
    name: exp.Expr = syntax.this if isinstance(syntax, exp.Schema) else syntax
    return name


def into_clause(tree: exp.Expr) -> exp.Expr | None:
    """Return the INTO of a SELECT, also if that is the first of a set operation."""
    while isinstance(tree, exp.SetOperation | exp.Subquery):
        tree = tree.this
    return tree.args.get("into") if isinstance(tree, exp.Select) else None


def _renames(tree: exp.Expr) -> Iterator[tuple[exp.Expr, exp.Expr]]:
    for alter in tree.expressions if isinstance(tree, exp.Block) else [tree]:
        for action in alter.args.get("actions") or ():
            if isinstance(action, exp.AlterRename):
                yield alter.this, action.this
