"""Leaves out the statements that a migration itself rolls back."""

import re
from collections.abc import Sequence

from provgraph.readers.sql.dialects import Rules
from provgraph.readers.sql.routines.blocks import Block, Jump, Label, Return, ScriptStep, Sql, walk

_CONTROL = re.compile(
    r"(?P<begin>begin|start\s+transaction)\b|(?P<commit>commit\b|end(?:\s+(?:work|transaction))?\s*;?\s*\Z)"
    r"|(?:savepoint|save\s+tran\w*)\s+(?P<saved>\w+)"
    r"|(?P<rollback>rollback|abort)\b(?:\s+(?:work|tran\w*))?(?:\s+to\b(?:\s+savepoint)?)?(?:\s+(?!and\b)(?P<to>\w+))?",
    re.IGNORECASE,
)


def without_rolled_back(steps: Sequence[ScriptStep], rules: Rules) -> list[ScriptStep]:
    """Return the steps without those that a ROLLBACK undoes.

    Only a ROLLBACK that always runs counts, and only back to a BEGIN or a savepoint in the same file.
    """
    if not rules.transactional_ddl:
        return list(steps)
    kept: list[ScriptStep] = []
    starts: dict[str, int] = {}  # by the savepoint's name, or by none for the transaction
    for step in steps:
        control = _control(step)
        if control is None:
            if starts and any(map(_may_commit, walk([step]))):
                starts.clear()
        elif control["begin"]:
            starts.setdefault("", len(kept))
        elif control["saved"]:
            starts[control["saved"].lower()] = len(kept)
        elif control["rollback"]:
            name = (control["to"] or "").lower()
            name = "" if rules.named_transactions and name not in starts else name
            del kept[starts.get(name, len(kept)) :]
            starts = {key: start for key, start in starts.items() if name and start <= len(kept)}
        else:
            starts.clear()
        kept.append(step)
    return kept


def _control(step: ScriptStep) -> re.Match[str] | None:
    is_plain = isinstance(step, Sql) or (isinstance(step, Block) and not step.body)  # as T-SQL's are
    return _CONTROL.match(step.piece.text) if is_plain else None


def _may_commit(step: ScriptStep) -> bool:
    """Return whether the step commits, or may keep a later ROLLBACK from running."""
    return isinstance(step, Jump | Label | Return) or bool((control := _control(step)) and control["commit"])
