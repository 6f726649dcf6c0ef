"""A correction to a stored record. The attributes are the fields of the JSON."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Amendment:
    """How a record reads after a correction. It replaces earlier amendments to the same record."""

    record: int
    record_id: str
    number: int  # counts the amendments to this record
    time: str
    user: str | None
    reason: str
    sources: list[str] | None  # of a document's version, if they are corrected
    withdrawn: bool  # only an OpenLineage event can be
    replacement: str | None  # the id of the event that replaces it
