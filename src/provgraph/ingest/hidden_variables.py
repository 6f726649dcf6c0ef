"""Keeps the values of variables out of records, which every reader sees, and with the original files, which few do.

A record holds a reference in the value's place. The stored file has a random line before the value, so that its digest
cannot be used to try guesses.
"""

import os
from collections.abc import Callable
from dataclasses import replace
from hashlib import sha256
from typing import TYPE_CHECKING, Any

from provgraph.model.lineage import Rule, Settings
from provgraph.model.secrets import WITHHELD, true_value, withheld_digest
from provgraph.readers.redaction import values_in_names
from provgraph.readers.secrets import masked_text
from provgraph.storage.store import Snapshot

if TYPE_CHECKING:  # listing tasks must not wait for the parsers
    from provgraph.ingest.read_file import Outcome


class WithheldValues:
    """Replaces values by references, for one commit. That commit must store `originals`."""

    def __init__(self) -> None:
        self.originals: dict[str, bytes] = {}
        self._references: dict[tuple[str, str], str] = {}

    def settings(self, outcome: "Outcome") -> Settings:
        """Return the settings of a reading as its record holds them."""
        source = outcome.input.source
        if not source.settings.variables and not source.settings.rules:
            return source.settings
        in_names = values_in_names(outcome.reading, source, outcome.companions)

        def variable(name: str, value: str) -> str:
            return self.option(name, value) if (name, value) in in_names else self.variable(name, value)

        return _mapped(source.settings, variable, self.option)

    def variable(self, name: str, value: str) -> str:
        """Return a reference. Two variables never share one, which would show that their values are equal."""
        if (name, value) not in self._references:
            content = f"{os.urandom(16).hex()}\n{value}".encode()
            digest = sha256(content).hexdigest()
            self.originals[digest], self._references[name, value] = content, WITHHELD + digest
        return self._references[name, value]

    def option(self, name: str, text: str) -> str:
        """Return a reference if the text holds a secret, or looks like one, which must not fetch another's value."""
        return self.variable(name, text) if masked_text(text) != text or withheld_digest(text) else text


def revealed(settings: Settings, snapshot: Snapshot) -> Settings:
    """Return stored settings with their true values."""
    if not settings.variables and not settings.rules:
        return settings

    def value(_: str, text: str) -> str:
        return revealed_text(text, snapshot)

    return _mapped(settings, value, value)


def revealed_text(text: str, snapshot: Snapshot) -> str:
    return true_value(text, lambda digest: snapshot.log.original(snapshot.space, digest))


def _mapped(settings: Settings, variable: Callable[[str, str], str], option: Callable[[str, str], str]) -> Settings:
    def variables(pairs: tuple[tuple[str, str], ...]) -> tuple[tuple[str, str], ...]:
        return tuple((name, variable(name, value)) for name, value in pairs)

    def of_rule(name: str, value: Any) -> Any:
        return variables(value) if name == "values" else option(name, value) if isinstance(value, str) else value

    rules = (
        Rule(rule.type, rule.files, tuple((name, of_rule(name, value)) for name, value in rule.options))
        for rule in settings.rules
    )
    return replace(settings, variables=variables(settings.variables), rules=tuple(rules))
