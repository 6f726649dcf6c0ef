"""Operations on the typed facts that definitions carry from file to file.

The kinds of fact are declared with their subjects, in `routines`, `evidence`, `migrations` and `schemas`.
`records/definitions.py` has the form in which they are stored.
"""

from collections.abc import Callable, Iterable
from typing import TypeVar

from provgraph.model.evidence import Candidates, Holds
from provgraph.model.lineage import Definition, Fact
from provgraph.model.names import Column
from provgraph.model.routines import Signature, TriggerBinding
from provgraph.model.schemas import BaseColumn, KeyColumn, Shape

Kind = TypeVar("Kind")


def facts_of(holder: Definition | Shape | None, kind: type[Kind]) -> list[Kind]:
    """Return the facts of one class that a definition or a shape carries."""
    return [fact for fact in holder.facts if isinstance(fact, kind)] if holder else []


def by_subject(facts: Iterable[Fact]) -> dict[object, Fact]:
    """Index facts by what they are about, so that a later signature replaces an earlier one of the same overload."""
    return {fact.overload if isinstance(fact, Signature) else fact: fact for fact in facts}


def respelled(definition: Definition, text: Callable[[str], str]) -> Definition:
    """Apply `text` to the spellings that users see in a definition. The keys that identify objects are unchanged."""

    def column(before: Column) -> Column:
        return Column(before.key, text(before.name), text(before.type))

    def fact(before: Fact) -> Fact:
        match before:
            case Holds() | Candidates() | KeyColumn():
                return before._replace(column=column(before.column))
            case BaseColumn():
                return before._replace(parts=tuple(map(text, before.parts)), column=column(before.column))
            case TriggerBinding():
                return before._replace(parts=tuple(map(text, before.parts)))
            case Signature():
                outputs = (
                    output._replace(parts=tuple(map(text, output.parts)), columns=tuple(map(column, output.columns)))
                    for output in before.outputs
                )
                return before._replace(label=text(before.label), outputs=tuple(outputs))
        return before

    columns, facts = map(column, definition.columns), map(fact, definition.facts)
    return definition._replace(columns=tuple(columns), facts=tuple(facts))
