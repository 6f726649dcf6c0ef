"""Gives a file the same job however it is loaded, and keeps the jobs of two projects apart.

A job's name is its path from the store's root, or, through a server, from the top of its checkout. The space remembers
each project: the name that its top folder got, and how to know it again. Paths and addresses are stored as digests.

Jobs keep their plain paths, with no id of the project, so their names stay as users and released stores have them.
"""

import os
import posixpath
import re
import subprocess
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import sha256
from itertools import count, islice
from pathlib import Path, PurePath, PurePosixPath
from typing import Any, NamedTuple

from provgraph.records.events import timestamp

RENAMED_MARK = "@"  # starts the name of a project whose usual name another has
_SAMPLED = 200

Project = dict[str, Any]  # folders, origin, first_commit, remote, since and away


@dataclass(frozen=True, slots=True)
class FileLocation:
    """Where a file or folder to be loaded is, on the machine that has it."""

    path: str  # absolute
    top: str  # of its project
    top_name: str  # what jobs would usually call that
    origin: str = ""  # of its git repository. Both are digests
    first_commit: str = ""


class Scope(NamedTuple):
    """What a loaded path is called in jobs' names."""

    name: str
    note: str = ""
    since: str = ""  # jobs under the name that are older than this may be another project's


def job_name(path: Path, root: Path) -> str:
    """Return a file's path from the root, or its absolute path if the two share no folder."""
    path, root = Path(os.path.realpath(path)), Path(os.path.realpath(root))  # `resolve` fails on a loop of links
    near = path.parts[: min(len(root.parts), 2)] == root.parts[:2]
    return printable((Path(os.path.relpath(path, root)) if near else path).as_posix())


def printable(path: str) -> str:
    """Escape a file name that is not valid Unicode, so that it can be stored."""
    return path.encode("utf-8", "backslashreplace").decode()


def is_under(job: str, scope: str) -> bool:
    """Return whether a job, or a folder of jobs, is the scope or lies in it."""
    prefix = "" if scope == "." else scope.removesuffix("/") + "/"
    outside = r"\.\./" if prefix else rf"\.\./|/|\w:/|{RENAMED_MARK}"
    return f"{job}/".startswith(prefix) and not re.match(outside, f"{job}/"[len(prefix) :])


def git_top(path: Path) -> Path | None:
    return next((folder for folder in (path, *path.parents) if os.path.exists(folder / ".git")), None)  # noqa: PTH110


def locate(paths: Iterable[Path], root: Path) -> list[FileLocation]:
    """Locate each path in its project: a git checkout, or else the root, or else the folder that is loaded."""
    locations, repositories = [], {}
    root = Path(os.path.realpath(root))
    for path in (Path(os.path.realpath(path)) for path in paths):
        checkout = git_top(path)
        top = checkout or (root if path.is_relative_to(root) else path if os.path.isdir(path) else path.parent)  # noqa: PTH112
        if top not in repositories:
            repositories[top] = _repository(top) if checkout else ("", "")
        locations.append(
            FileLocation(printable(path.as_posix()), printable(top.as_posix()), job_name(top, root), *repositories[top])
        )
    return locations


def _repository(top: Path) -> tuple[str, str]:
    """Return the digests of a checkout's origin and first commit. A shallow clone has no first commit.

    The origin is the same by https and by ssh, whoever logs in.
    """

    def git(*words: str) -> str:
        with suppress(OSError, subprocess.SubprocessError):
            ran = subprocess.run(["git", "-C", str(top), *words], capture_output=True, timeout=20, check=True)
            return ran.stdout.decode(errors="replace").strip()
        return ""

    address = git("config", "--get", "remote.origin.url")
    hosted = re.fullmatch(r"(?:\w+://)?(?:[^/]*@)?([\w.-]{2,})(?::\d+)?[:/]+(.+?)(?:\.git)?/*", address)
    origin = f"{hosted[1]}/{hosted[2]}".lower() if hosted and not address.startswith(("/", ".", "file:")) else ""
    whole = git("rev-parse", "--is-shallow-repository") == "false"
    first = git("rev-list", "--first-parent", "--max-parents=0", "HEAD") if whole else ""
    return origin and _digest(origin), first and _digest(first)


def _digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:24]


@dataclass(slots=True)
class Projects:
    """The projects of a space. `changed` holds those that must be remembered."""

    known: dict[str, Project]
    jobs: Mapping[str, str]  # with their contents' digests; and the sources of tasks, as jobs would name them
    root: Path
    changed: dict[str, Project] = field(default_factory=dict)

    def scope_of(self, location: FileLocation, remote: bool) -> Scope:
        """Return what a path is called in jobs' names, and remember its project if that is new."""
        top, note = self._known_top(location, remote) or (None if remote else self._lost_top(location)), ""
        if top is None:
            top, note = self._new_top(location, remote)
        folder, name = top
        if not remote and _digest(folder) in self.known[name]["folders"]:
            self._note_whether_away(name)
        inside = posixpath.relpath(location.path, folder)
        return Scope(posixpath.normpath(posixpath.join(name, inside)), note, self.known[name]["since"])

    def _note_whether_away(self, name: str) -> None:
        """Remember if a project is not where its name points, as happens when its store has moved without it."""
        is_away = not name.startswith(RENAMED_MARK) and not self.is_local(name)
        if is_away != self.known[name].get("away", False):
            self._note(name, self.known[name] | {"away": is_away})

    def _known_top(self, location: FileLocation, remote: bool) -> tuple[str, str] | None:
        """Return the top folder and name of the known project that holds a location."""
        folders = {digest: name for name, project in self.known.items() for digest in project["folders"]}
        for folder in map(str, (PurePosixPath(location.path), *PurePosixPath(location.path).parents)):
            name = folders.get(_digest(folder))
            if name is not None and (
                folder != location.top or _same_repository(self.known[name], location) is not False
            ):
                if folder == location.top:
                    self._note(name, self.known[name] | _repository_of(location))
                return folder, name
            if folder == location.top and (twin := self._clone_of(location, remote)):
                return folder, twin
        return None

    def _lost_top(self, location: FileLocation) -> tuple[str, str] | None:
        """Find the project of a store that was moved before it remembered any.

        Its jobs' files are missing from the root, and are at this location with the same content.
        """
        folder = Path(location.path) if os.path.isdir(location.path) else Path(location.path).parent  # noqa: PTH112
        lost = (job for job in self.jobs if not os.path.lexists(self.root / job)) if not self.known else ()
        for job in islice(lost, _SAMPLED):
            parts = PurePosixPath(job).parts
            for start in range(len(parts)):
                if _content_of(folder.joinpath(*parts[start:])) == self.jobs[job]:
                    name = PurePosixPath(*parts[:start])
                    while name.name and name.name == folder.name:
                        name, folder = name.parent, folder.parent
                    self._note(str(name), {"folders": [_digest(folder.as_posix())], "remote": False, "since": ""})
                    return folder.as_posix(), str(name)
        return None

    def _clone_of(self, location: FileLocation, remote: bool) -> str | None:
        """Return the project that a checkout is a clone of.

        Two clones side by side stay apart, as they are likely to be two releases or branches.
        """
        names = (name for name, project in self.known.items() if _same_repository(project, location))
        return next((name for name in names if remote or name == location.top_name or not self._is_beside(name)), None)

    def _is_beside(self, name: str) -> bool:
        return self.is_local(name) and os.path.exists(self.root / name / ".git")  # noqa: PTH110

    def is_local(self, name: str) -> bool:
        """Return whether a job or a folder of that name is the one at that path from the root."""
        holders = [top for top in self.known if is_under(name, top)]
        if not holders:
            return not name.startswith(RENAMED_MARK)
        top = max(holders, key=lambda top: (top != ".", len(top)))
        return _digest(printable(Path(os.path.realpath(self.root / top)).as_posix())) in self.known[top]["folders"]

    def _new_top(self, location: FileLocation, remote: bool) -> tuple[tuple[str, str], str]:
        """Name a new project. Return its top folder and name, and a note for the user."""
        name, note = location.top_name, ""
        if remote:  # the client may be on this machine, with files that were loaded here or that a task reads
            here = job_name(Path(location.top), self.root)
            scope = job_name(Path(location.path), self.root)
            name = here if any(is_under(job, scope) or is_under(scope, job) for job in self.jobs) else name
        if any(self._collides(name, other, location, remote) for other in self.known):
            label = RENAMED_MARK + (PurePath(location.top).name or "project")
            name = next(
                candidate for n in count(1) if (candidate := label + (f"-{n}" if n > 1 else "")) not in self.known
            )
            note = f"Another project's jobs have the same paths in this space, so this one's start with {name}/."
        elif any(_same_repository(project, location) for project in self.known.values()):
            note = "Another clone of this repository is loaded too. Both keep their jobs, so use one if you can."
        old = self.known.get(name, {"folders": [], "remote": remote, "since": timestamp()})
        self._note(name, old | _repository_of(location) | {"folders": [_digest(location.top)]})
        return (location.top, name), note

    def _collides(self, name: str, other: str, location: FileLocation, remote: bool) -> bool:
        """Return whether a new top folder would get the job names of another project.

        On one machine, the same name usually means that the project has moved along with its store. It does not if
        the repositories differ, or if the project was last seen away from the store and none of its files is here.
        """
        if remote or self.known[other]["remote"]:
            return is_under(name, other) or is_under(other, name)
        if name != other:
            return False
        if (is_same := _same_repository(self.known[other], location)) is not None:
            return not is_same
        if not self.known[other].get("away"):
            return False
        jobs = [job for job, content in self.jobs.items() if content and is_under(job, name)]
        return bool(jobs) and not any(os.path.lexists(self.root / job) for job in jobs)

    def _note(self, name: str, project: Project) -> None:
        if project != self.known.get(name):
            self.known[name] = self.changed[name] = project


def _content_of(path: Path) -> str | None:
    try:
        return sha256(path.read_bytes()).hexdigest() if path.is_file() else None
    except OSError:
        return None


def _repository_of(location: FileLocation) -> dict[str, str]:
    return {
        key: value for key, value in (("origin", location.origin), ("first_commit", location.first_commit)) if value
    }


def _same_repository(project: Project, location: FileLocation) -> bool | None:
    """Return whether a location is in a project's repository, or None if that cannot be told.

    The origin decides first, as projects that were made from one template share their first commit.
    """
    repository = _repository_of(location)
    agree = [
        project[key] == repository[key] for key in ("origin", "first_commit") if key in project and key in repository
    ]
    in_same_folder = _digest(location.top) in project["folders"]  # where the repository may have been renamed
    return (any(agree) if in_same_folder else agree[0]) if agree else None
