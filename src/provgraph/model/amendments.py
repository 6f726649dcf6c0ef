"""A correction to a stored record. The attributes are the fields of the JSON."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Amendment:
    """It says how the record now reads, and so takes the place of earlier amendments to the same record."""

    record: int
    record_id: str
    number: int  # among those to this record
    time: str
    user: str | None
    reason: str
    sources: list[str] | None  # of a document's version, if they are corrected
    withdrawn: bool  # an OpenLineage event
    replacement: str | None  # the id of the event that takes its place
