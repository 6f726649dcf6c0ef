"""The answers of verifying, copying and pruning a store."""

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
    head: str  # stands for every record so far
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
    kept: int  # of those chosen, as something still rests on them
    originals: int  # copies of files that go too
    jobs: list[PrunedJob]
    documents: list[str]  # that go on existing, but lose lineage that they rest on
    record: int | None = None  # that says what was done
