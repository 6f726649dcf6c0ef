"""The results of verifying, copying and pruning a store."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Fault:
    check: str  # database, chain, record, schema, original, head or graphs
    record: int | None
    message: str


@dataclass(frozen=True, slots=True)
class Verification:
    space: str
    ok: bool
    records: int
    pruned: int
    head: str  # a digest of every record so far
    faults: list[Fault]


@dataclass(frozen=True, slots=True)
class CopiedSpace:
    space: str
    records: int
    head: str


@dataclass(frozen=True, slots=True)
class PrunedJob:
    job: str
    removed: int
    kept: int


@dataclass(frozen=True, slots=True)
class Pruning:
    dry_run: bool
    removed: int  # records
    kept: int  # records that were selected, but that something still depends on
    originals: int  # stored copies of files that are removed too
    jobs: list[PrunedJob]
    documents: list[str]  # that remain, but lose some of their lineage
    record: int | None = None  # the record of this pruning
