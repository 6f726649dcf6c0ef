"""What a script will do to the tables that it creates, which decides how they are traced."""

from collections.abc import Iterator, Sequence

from sqlglot import exp

from provgraph.readers.sql.parsing import Statement
from provgraph.readers.sql.tables import Tables


def doomed(script: Sequence[Statement], tables: Tables) -> set[int]:
    """The positions of the statements that create a table which a later one drops or renames away.

    It also tells `tables` of the renamed tables that do not last, and of the created ones that the script fills.
    """
    found = set()
    removed: set[tuple[str, ...]] = set()
    filled: set[tuple[str, ...]] = set()

    def key(name: exp.Expr) -> tuple[str, ...]:
        parts = [tables.rules.part(part).key for part in name.parts] if isinstance(name, exp.Table) else []
        mark = ["#"] if parts and name.this and name.this.args.get("temporary") else []
        return (*mark, *(parts[1:] if len(parts) == 2 and parts[0] == tables.rules.built_in_schema else parts))

    for position in reversed(range(len(script))):
        tree = script[position].tree
        if isinstance(tree, exp.Drop):
            removed.update(map(key, tree.args["tables"] if tree.args.get("kind") in ("TABLE", "VIEW") else ()))
        elif isinstance(tree, exp.Insert | exp.Merge | exp.MultitableInserts):
            changes = tree.find_all(exp.Insert) if isinstance(tree, exp.MultitableInserts) else [tree]
            filled.update(key(table_name(change.this)) for change in changes)
        elif created := (tree if isinstance(tree, exp.Create) else into_clause(tree)):
            name = table_name(created.this)
            if key(name) and key(name) in removed and created.args.get("kind") != "SYNONYM":
                found.add(position)
            if key(name) in filled:
                tables.filled.add(id(name))
        for old, new in reversed(list(_renames(tree))):
            if key(new) in removed:
                tables.short_lived.add(id(new))
            removed.add(key(old))
    return found


def table_name(syntax: exp.Expr) -> exp.Expr:
    name: exp.Expr = syntax.this if isinstance(syntax, exp.Schema) else syntax
    return name


def into_clause(tree: exp.Expr) -> exp.Expr | None:
    while isinstance(tree, exp.SetOperation | exp.Subquery):
        tree = tree.this
    return tree.args.get("into") if isinstance(tree, exp.Select) else None


def _renames(tree: exp.Expr) -> Iterator[tuple[exp.Expr, exp.Expr]]:
    for alter in tree.expressions if isinstance(tree, exp.Block) else [tree]:
        for action in alter.args.get("actions") or ():
            if isinstance(action, exp.AlterRename):
                yield alter.this, action.this
