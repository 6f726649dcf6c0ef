"""Gives a file the same job however it is loaded, and keeps the jobs of two projects apart.

A job's name is its path from the store's root, or, through a server, from the top of its checkout. The space remembers
each project: the name that its top folder got, and how to know it again. Paths and addresses are stored as digests.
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

APART = "@"  # starts the name of a project whose usual name another has
_SAMPLED = 200

Project = dict[str, Any]  # folders, origin, first_commit, remote, since and away


@dataclass(frozen=True, slots=True)
class FileLocation:
    """Where a file or folder that is to be loaded lies, on the machine that has it."""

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
    """The path from the root, so that both can move together. A file that shares no folder with it keeps its own."""
    path, root = Path(os.path.realpath(path)), Path(os.path.realpath(root))  # `resolve` fails on a loop of links
    near = path.parts[: min(len(root.parts), 2)] == root.parts[:2]
    return printable((Path(os.path.relpath(path, root)) if near else path).as_posix())


def printable(path: str) -> str:
    """A file name that is not valid Unicode cannot be stored as it is."""
    return path.encode("utf-8", "backslashreplace").decode()


def is_under(job: str, scope: str) -> bool:
    """Whether a job, or a folder of jobs, is the scope or lies in it."""
    prefix = "" if scope == "." else scope.removesuffix("/") + "/"
    outside = r"\.\./" if prefix else rf"\.\./|/|\w:/|{APART}"
    return f"{job}/".startswith(prefix) and not re.match(outside, f"{job}/"[len(prefix) :])


def git_top(path: Path) -> Path | None:
    return next((folder for folder in (path, *path.parents) if os.path.exists(folder / ".git")), None)  # noqa: PTH110


def places_of(paths: Iterable[Path], root: Path) -> list[FileLocation]:
    """A project is a git checkout, or else all under the root, or else the folder that is loaded."""
    places, repositories = [], {}
    root = Path(os.path.realpath(root))
    for path in (Path(os.path.realpath(path)) for path in paths):
        checkout = git_top(path)
        top = checkout or (root if path.is_relative_to(root) else path if os.path.isdir(path) else path.parent)  # noqa: PTH112
        if top not in repositories:
            repositories[top] = _repository(top) if checkout else ("", "")
        places.append(
            FileLocation(printable(path.as_posix()), printable(top.as_posix()), job_name(top, root), *repositories[top])
        )
    return places


def _repository(top: Path) -> tuple[str, str]:
    """Its address is the same by https and ssh, whoever logs in. A shallow clone does not have the first commit."""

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

    def scope_of(self, place: FileLocation, remote: bool) -> Scope:
        top, note = self._known_top(place, remote) or (None if remote else self._lost_top(place)), ""
        if top is None:
            top, note = self._new_top(place, remote)
        folder, name = top
        if not remote and _digest(folder) in self.known[name]["folders"]:
            self._note_whether_away(name)
        inside = posixpath.relpath(place.path, folder)
        return Scope(posixpath.normpath(posixpath.join(name, inside)), note, self.known[name]["since"])

    def _note_whether_away(self, name: str) -> None:
        """Remember if a project is not where its name points, as happens when its store has moved without it."""
        is_away = not name.startswith(APART) and not self.is_local(name)
        if is_away != self.known[name].get("away", False):
            self._note(name, self.known[name] | {"away": is_away})

    def _known_top(self, place: FileLocation, remote: bool) -> tuple[str, str] | None:
        """The folder that is a known project's top, and its name."""
        folders = {digest: name for name, project in self.known.items() for digest in project["folders"]}
        for folder in map(str, (PurePosixPath(place.path), *PurePosixPath(place.path).parents)):
            name = folders.get(_digest(folder))
            if name is not None and (folder != place.top or _same_repository(self.known[name], place) is not False):
                if folder == place.top:
                    self._note(name, self.known[name] | _repository_of(place))
                return folder, name
            if folder == place.top and (twin := self._clone_of(place, remote)):
                return folder, twin
        return None

    def _lost_top(self, place: FileLocation) -> tuple[str, str] | None:
        """A store that was moved before it remembered any project: its jobs' files are gone from the root, and here."""
        folder = Path(place.path) if os.path.isdir(place.path) else Path(place.path).parent  # noqa: PTH112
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

    def _clone_of(self, place: FileLocation, remote: bool) -> str | None:
        """Two clones that lie side by side are loaded to be told apart, as two releases or two branches are."""
        names = (name for name, project in self.known.items() if _same_repository(project, place))
        return next((name for name in names if remote or name == place.top_name or not self._is_beside(name)), None)

    def _is_beside(self, name: str) -> bool:
        return self.is_local(name) and os.path.exists(self.root / name / ".git")  # noqa: PTH110

    def is_local(self, name: str) -> bool:
        """Whether a job or a folder of that name is the one at that path from the root."""
        holders = [top for top in self.known if is_under(name, top)]
        if not holders:
            return not name.startswith(APART)
        top = max(holders, key=lambda top: (top != ".", len(top)))
        return _digest(printable(Path(os.path.realpath(self.root / top)).as_posix())) in self.known[top]["folders"]

    def _new_top(self, place: FileLocation, remote: bool) -> tuple[tuple[str, str], str]:
        name, note = place.top_name, ""
        if remote:  # the client may be on this machine, with files that were loaded here or that a task reads
            here = job_name(Path(place.top), self.root)
            scope = job_name(Path(place.path), self.root)
            name = here if any(is_under(job, scope) or is_under(scope, job) for job in self.jobs) else name
        if any(self._collides(name, other, place, remote) for other in self.known):
            label = APART + (PurePath(place.top).name or "project")
            name = next(one for n in count(1) if (one := label + (f"-{n}" if n > 1 else "")) not in self.known)
            note = f"Another project's jobs have the same paths in this space, so this one's start with {name}/."
        elif any(_same_repository(project, place) for project in self.known.values()):
            note = "Another clone of this repository is loaded too, and both stand. If one is enough, use one folder."
        old = self.known.get(name, {"folders": [], "remote": remote, "since": timestamp()})
        self._note(name, old | _repository_of(place) | {"folders": [_digest(place.top)]})
        return (place.top, name), note

    def _collides(self, name: str, other: str, place: FileLocation, remote: bool) -> bool:
        """Return whether a new top folder would get the job names of another project.

        On one machine, the same name usually means that the project has moved along with its store. It does not if
        the repositories differ, or if the project was last seen away from the store and none of its files is here.
        """
        if remote or self.known[other]["remote"]:
            return is_under(name, other) or is_under(other, name)
        if name != other:
            return False
        if (is_same := _same_repository(self.known[other], place)) is not None:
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


def _repository_of(place: FileLocation) -> dict[str, str]:
    return {key: value for key, value in (("origin", place.origin), ("first_commit", place.first_commit)) if value}


def _same_repository(project: Project, place: FileLocation) -> bool | None:
    """None if there is no telling. Projects that were made from one template share their first commit."""
    own = _repository_of(place)
    agree = [project[key] == own[key] for key in ("origin", "first_commit") if key in project and key in own]
    in_same_folder = _digest(place.top) in project["folders"]  # where the repository may have been renamed
    return (any(agree) if in_same_folder else agree[0]) if agree else None
