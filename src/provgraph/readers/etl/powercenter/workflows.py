"""Finds each run of a mapping in an export: the sessions of its workflows, then what no workflow uses."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from provgraph.model.lineage import Reading
from provgraph.model.schemas import Catalog
from provgraph.readers.etl.findings import Findings
from provgraph.readers.etl.powercenter.mappings import trace
from provgraph.readers.etl.powercenter.parameters import Parameters, from_file, headings_for
from provgraph.readers.etl.powercenter.repository import Repository, attributes_of, key_of
from provgraph.readers.etl.powercenter.sessions import Session
from provgraph.readers.etl.powercenter.stages import Run
from provgraph.readers.files.xml import line_of, parse
from provgraph.readers.flow.nodes import Node
from provgraph.readers.prov.safe_xml import Element
from provgraph.readers.registry import Source

_MAX_USES = 5_000


class _Use(NamedTuple):
    layers: tuple[Element, ...]  # as `Session` takes them
    workflow: Element | None = None
    worklets: tuple[str, ...] = ()
    enabled: bool = True


def reading_of(source: Source, catalog: Catalog) -> Reading:
    findings = Findings(source, catalog)
    repository = Repository(parse(source.content, source.settings.encoding), findings)
    uses = _uses(repository, findings)
    mappings = [repository.find(use.layers[0], "MAPPING", use.layers[0].get("MAPPINGNAME", "")) for use in uses]
    sessions = [Session(use.layers, _parameters(use, findings)) for use in uses]
    connections = {name: product for session in sessions for name, product in session.connections().items() if product}
    connections = {name: "" for session in sessions for name in session.connections()} | connections
    shared: dict[Element | None, dict[str, Node]] = {}  # each workflow's variables
    for use, session, (name, mapping) in zip(uses, sessions, mappings, strict=True):
        own, line = use.layers[-1].get("NAME", ""), line_of(use.layers[0])
        if not use.enabled:
            findings.notes[f"The session {own} is disabled, and is left out."] = None
        elif mapping is None:
            findings.missing(line, f"{own} runs the mapping {name}, which is not in this file. Export them together.")
        else:
            several = sum(other is mapping for _, other in mappings) > 1
            run = Run(findings, repository, session, connections)
            variables = shared.setdefault(use.workflow, {})
            _assign(use, "pre-session", variables, run.assigned)
            with findings.mapping("MAPPING", f"{name} ({own})" if several else name, line_of(mapping)):
                for partition in session.partitions():
                    trace(mapping, replace(run, session=partition))
            final = run.assigned | {name: value for name, value in run.saved.items() if value.data}
            _assign(use, "post-session success", final, variables)
    used = {mapping for _, mapping in mappings}
    for mapping in (one for folder in repository.folders for one in folder.findall("MAPPING") if one not in used):
        session = Session((), Parameters(source.settings.variables, {}))
        with findings.mapping("MAPPING", mapping.get("NAME", ""), line_of(mapping)):
            trace(mapping, Run(findings, repository, session, connections))
    _note_commands(repository, findings)
    return _noting_owners(findings.reading())


def _uses(repository: Repository, findings: Findings) -> list[_Use]:
    uses: list[_Use] = []
    for workflow in (one for folder in repository.folders for one in folder.findall("WORKFLOW")):
        for use in _tasks(workflow, _Use((), workflow), repository, findings):
            if len(uses) == _MAX_USES:
                findings.partial(line_of(workflow), f"more than {_MAX_USES:,} sessions are run, which is the limit.")
                return uses
            uses.append(use)
    used = {use.layers[0] for use in uses}
    return uses + [_Use((one,)) for folder in repository.folders for one in folder.iter("SESSION") if one not in used]


def _tasks(holder: Element, outer: _Use, repository: Repository, findings: Findings) -> Iterator[_Use]:
    """In the order that they run, so that a variable is set before it is used."""
    tasks = {key_of(one): one for one in holder.findall("TASKINSTANCE")}
    sorter = TopologicalSorter[str](dict.fromkeys(tasks, ()))
    for link in holder.findall("WORKFLOWLINK"):
        sorter.add(key_of(link, "TOTASK"), key_of(link, "FROMTASK"))
    order = list(tasks)
    with suppress(CycleError):
        order = [name for name in sorter.static_order() if name in tasks]
    for task in (tasks[name] for name in order):
        kind, name = task.get("TASKTYPE", "").upper(), task.get("TASKNAME", "")
        if kind not in ("SESSION", "WORKLET"):
            continue
        own = [one for one in holder.findall(kind) if key_of(one) == name.lower()]
        found = own[0] if own else repository.find(holder, kind, name).element
        use = outer._replace(enabled=outer.enabled and key_of(task, "ISENABLED") != "no")
        if found is None:
            findings.missing(line_of(task), f"the {kind.lower()} {name} is not in this file. Export them together.")
        elif kind == "SESSION":
            yield use._replace(layers=(found, task))
        elif found not in use.layers:  # a worklet inside itself
            inner = use._replace(layers=(*use.layers, found), worklets=(*use.worklets, key_of(task)))
            yield from _tasks(found, inner, repository, findings)


def _parameters(use: _Use, findings: Findings) -> Parameters:
    """The workflow's file wins over the session's."""
    given, session = findings.source.settings.variables, use.layers[-1]
    folder = next((key_of(one) for one in session.iterancestors("FOLDER")), "")
    workflow = [] if use.workflow is None else [use.workflow]
    headings = headings_for(folder, "".join(map(key_of, workflow)), use.worklets, key_of(session))
    outer, inner = (attributes_of(one).get("parameter filename", "") for one in (workflow, use.layers))
    values = from_file(findings, Parameters(given, {}).expand(outer), headings, line_of(session)) if outer else {}
    if inner or not outer:
        values = from_file(findings, Parameters(given, values).expand(inner), headings, line_of(session)) | values
    return Parameters(given, values)


def _assign(use: _Use, when: str, sources: dict[str, Node], targets: dict[str, Node]) -> None:
    for part in (one for layer in use.layers for one in layer.findall("SESSIONCOMPONENT")):
        if key_of(part, "TYPE") == f"{when} variable assignment":
            for pair in part.iter("VALUEPAIR"):
                ends = [key_of(pair), key_of(pair, "VALUE")]
                target, source = ends[::-1] if key_of(pair, "REVERSEASSIGNMENT") == "yes" else ends
                targets[target] = Node([sources[source]] if source in sources else [])


def _note_commands(repository: Repository, findings: Findings) -> None:
    """Their text is never shown, as it often holds a password."""
    tasks = (one for folder in repository.folders for one in folder.iter("TASK") if key_of(one, "TYPE") == "command")
    if names := list(dict.fromkeys(one.get("NAME", "") for one in tasks if one.find("VALUEPAIR") is not None)):
        findings.notes[f"Shell commands are not traced: {', '.join(names)}."] = None


def _noting_owners(reading: Reading) -> Reading:
    """A source has an owner and a target has none, so one table may have become two."""
    names = {one.name for one in reading.datasets}
    owned = (one for one in reading.datasets if len(one.name.dataset) == 2)
    twice = [one.label for one in owned if one.name._replace(dataset=one.name.dataset[1:]) in names]
    note = f"Also named without an owner, and kept apart: {', '.join(twice)}. --default-schema joins them."
    return replace(reading, notes=(*reading.notes, note)) if twice else reading
