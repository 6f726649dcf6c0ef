"""A PROV document of any producer."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Document:
    """PROV-DM statements and bundles."""
