"""The attributes of provgraph's own statements: writing them, and reading them back."""

import json
from collections import defaultdict
from typing import Any

from provgraph.records.statements import LABEL, TYPE, Attributes, Statement, Value
from provgraph.records.terms import PG, Iri


def compact_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def described(rdf_class: str, label: str = "", /, **values: Value | None) -> Attributes:
    attributes: Attributes = [(LABEL, label)] if label else []
    attributes.append((TYPE, Iri(PG + rdf_class)))
    return attributes + [(PG + name, value) for name, value in values.items() if value is not None and value != ""]


class Values(defaultdict[str, list[Any]]):
    """One statement's attributes, by their local names."""

    def __init__(self, statement: Statement) -> None:
        super().__init__(list)
        self.statement = statement
        for name, value in statement.attributes:
            self[name.rpartition("#")[2]].append(value)

    def one(self, name: str, default: str | None = "") -> Any:
        return self[name][0] if self[name] else default
