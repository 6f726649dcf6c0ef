"""How files fared in a load. The attributes are the fields of the JSON."""

from dataclasses import dataclass, field

from provgraph.model.revisions import Problem


@dataclass(frozen=True, slots=True)
class FileReport:
    path: str
    status: str
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # doubts that leave the status as it is
    job: str | None = None
    dialect: str | None = None


@dataclass(frozen=True, slots=True)
class LoadReport:
    files: list[FileReport]

    @property
    def ok(self) -> bool:
        """Whether every file that was not skipped is traced in full."""
        return all(file.status in ("success", "unchanged", "skipped") for file in self.files)
