"""What a client must know before it finds the files that it will send to a server."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from provgraph.ingest.kept_options import KeptOptions
from provgraph.ingest.load import projects_of
from provgraph.ingest.projects import FileLocation, Scope, is_under
from provgraph.ingest.stored_files import PROJECTS, remember, stored_files_in
from provgraph.model.lineage import Settings
from provgraph.storage.store import Store


def prepare_upload(store: Store, places: Sequence[FileLocation]) -> dict[str, Any]:
    """Return the scopes and kept options for a client's paths, as JSON.

    A project is named under the lock, so two that come at once cannot get the same name.
    """
    with store.writing() as snapshot:
        stored = stored_files_in(snapshot)
        projects = projects_of(stored, store.root())
        scopes = [projects.scope_of(location, remote=True) for location in places]
        remember(snapshot.log, snapshot.space, PROJECTS, projects.changed)
    kept, names = KeptOptions.of(stored, ()), {scope.name for scope in scopes}
    groups: defaultdict[Settings, list[str]] = defaultdict(list)
    for job, settings in kept.by_job.items():
        if job in names or any(is_under(job, name) for name in names if name not in kept.by_job):
            groups[settings].append(job)
    listed = [{"settings": asdict(settings), "jobs": jobs} for settings, jobs in groups.items()]
    return {"scopes": [list(scope) for scope in scopes], "kept": listed, "folders": dict(kept.folders)}


def parse_upload_answer(answer: Mapping[str, Any]) -> tuple[list[Scope], KeptOptions]:
    """Parse the server's answer, on the client."""
    groups = ((Settings.from_mapping(group["settings"]), group["jobs"]) for group in answer["kept"])
    by_job = {job: settings for settings, jobs in groups for job in jobs}
    return [Scope(*scope) for scope in answer["scopes"]], KeptOptions(by_job, answer["folders"])
