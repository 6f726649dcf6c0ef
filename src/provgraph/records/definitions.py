"""Converts a definition to the plain form that records and the index store, and back."""

from collections.abc import Sequence
from typing import Any

from provgraph.model.lineage import Definition
from provgraph.model.names import Column, Name

StoredDefinition = tuple[Name, str, tuple[Column, ...], bool]  # the dataset, the action, the columns, and `complete`


def stored_definition(definition: Definition) -> StoredDefinition:
    """Return a definition as tuples of plain values, which can be written as JSON."""
    return definition.dataset, definition.action, definition.columns, definition.complete


def definition_from(stored: Sequence[Any]) -> Definition:
    """Return the definition that `stored_definition` converted, also after a round trip through JSON."""
    (namespace, dataset, *_), action, columns, complete = stored
    return Definition(Name(namespace, tuple(dataset)), action, tuple(Column(*column) for column in columns), complete)
