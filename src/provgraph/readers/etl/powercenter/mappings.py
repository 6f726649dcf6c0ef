"""Follows a mapping's connectors from instance to instance, and into its mapplets."""

from collections.abc import Callable, Mapping
from graphlib import CycleError, TopologicalSorter

from provgraph.model.errors import InputError
from provgraph.readers.etl.powercenter import lookups, tables, transformations
from provgraph.readers.etl.powercenter.repository import Found, key_of
from provgraph.readers.etl.powercenter.sessions import SOURCE, TARGET, Key, instance_key
from provgraph.readers.etl.powercenter.stages import Carried, Diagram, Outputs, Run, Stage
from provgraph.readers.files.xml import line_of
from provgraph.readers.flow.nodes import opaque
from provgraph.readers.prov.safe_xml import Element

MAX_STAGES = 20_000
_MAX_DEPTH = 20
_INPUT, _OUTPUT = "input transformation", "output transformation"
_KINDS = {"SOURCE": SOURCE, "TARGET": TARGET, "MAPPLET": "mapplet"}


def trace(mapping: Element, run: Run) -> None:
    _follow(Diagram(run, mapping, run.session.parameters.within(_defaults(mapping))), {})


def _defaults(holder: Element) -> dict[str, str]:
    """A variable's first value says nothing of later runs."""
    declared = (one for one in holder.findall("MAPPINGVARIABLE") if key_of(one, "ISPARAM") != "no")
    return {key_of(one): value for one in declared if (value := one.get("DEFAULTVALUE"))}


def _follow(diagram: Diagram, given: Mapping[str, Outputs]) -> dict[Key, Outputs]:
    """What leaves each instance. `given` is what enters a mapplet, by its input transformations."""
    connectors = _connect(diagram)
    sorter = TopologicalSorter({stage: _needed(stage) for stage in diagram.stages.values()})
    try:
        order = list(sorter.static_order())
    except CycleError as error:
        raise InputError(f"its connectors form a loop at {error.args[1][0].name}.") from None
    results: dict[Stage, Outputs] = {}
    for stage in order:
        stage.inputs = dict(given.get(key_of(stage.instance), {})) if stage.kind == _INPUT else {}
        for feeder, port, own in connectors.get(stage, ()):
            carried = results[feeder].get(port.lower()) or _stray(feeder, port)
            stage.inputs[own.lower()] = carried._replace(name=f"{feeder.name}.{port}")
        results[stage] = _outputs(stage)
    return {key: results[stage] for key, stage in diagram.stages.items()}


def _needed(stage: Stage) -> list[Stage]:
    """A pipeline lookup reads a source qualifier without a connector."""
    named = stage.diagram.stages.get((stage.attribute("lookup table name").lower(), ""))
    return [*stage.feeders, named] if named and named.kind.endswith("qualifier") else stage.feeders


def _connect(diagram: Diagram) -> dict[Stage, list[tuple[Stage, str, str]]]:
    stages, run = diagram.stages, diagram.run
    for instance in diagram.element.findall("INSTANCE"):
        if diagram.prefix and _is_face(diagram.element, instance):
            continue
        stage = _stage(diagram, instance)
        stages[instance_key(instance.get("NAME", ""), stage.kind)] = stage
    run.stages += len(stages)
    if run.stages > MAX_STAGES:
        raise InputError(f"it has more than {MAX_STAGES:,} instances with its mapplets, which is the limit.")
    connectors: dict[Stage, list[tuple[Stage, str, str]]] = {}
    for one in diagram.element.findall("CONNECTOR"):
        start, end = _end(diagram, one, "FROM", SOURCE), _end(diagram, one, "TO", TARGET)
        if start and end:
            port, own = one.get("FROMFIELD", ""), one.get("TOFIELD", "")
            start.used[port.lower()], end.filled[own.lower()] = port, own
            end.feeders += [start] * (start not in end.feeders)
            connectors.setdefault(end, []).append((start, port, own))
    for stage in stages.values():
        for one in stage.instance.findall("ASSOCIATED_SOURCE_INSTANCE"):
            if (source := stages.get((key_of(one), SOURCE))) and source not in stage.feeders:
                stage.feeders.append(source)
    return connectors


def _is_face(mapplet: Element, instance: Element) -> bool:
    """An export may list a mapplet's outer ports as an instance inside it."""
    return key_of(instance, "TRANSFORMATION_TYPE") == "mapplet" and key_of(instance, "TRANSFORMATION_NAME") == key_of(
        mapplet
    )


def _end(diagram: Diagram, connector: Element, side: str, likely: str) -> Stage | None:
    name = connector.get(f"{side}INSTANCE", "")
    keys = instance_key(name, connector.get(f"{side}INSTANCETYPE", "")), instance_key(name, likely), (name.lower(), "")
    stage = next((diagram.stages[key] for key in keys if key in diagram.stages), None)
    if stage is None:
        diagram.run.findings.partial(line_of(connector), f'a connector names "{name}", which is not an instance.')
    return stage


def _stage(diagram: Diagram, instance: Element) -> Stage:
    group = instance.get("TYPE", "").upper()
    kind = _KINDS.get(group) or key_of(instance, "TRANSFORMATION_TYPE")
    group = next((tag for tag, own in _KINDS.items() if own == kind), "TRANSFORMATION")
    name = instance.get("TRANSFORMATION_NAME") or instance.get("NAME", "")
    local = [one for one in diagram.element.iterchildren(group) if key_of(one) == name.lower()]
    found = Found(name, local[0] if local else None)
    if not local or key_of(instance, "REUSABLE") == "yes":
        shared = diagram.run.repository.find(diagram.element, group, name, instance.get("DBDNAME", ""))
        found = found if local and shared.element is None else shared
    if group == "TRANSFORMATION" and found.element is not None:
        kind = key_of(found.element, "TEMPLATENAME") or key_of(found.element, "TYPE") or kind
    return Stage(diagram, instance, instance_key(diagram.prefix + instance.get("NAME", ""), kind), kind, found)


def _stray(stage: Stage, port: str) -> Carried:
    message = f'{stage.name}: what its port "{port}" holds is not known, so that is traced by dataset only.'
    stage.findings.partial(stage.line, message)
    return Carried(opaque(one.value for one in stage.inputs.values()), stage.rows())


def _outputs(stage: Stage) -> Outputs:
    if stage.definition.element is None and stage.kind not in (SOURCE, TARGET):
        return transformations.unknown(stage)
    try:
        return _HANDLERS.get(stage.kind, transformations.unknown)(stage)
    except InputError as error:
        if stage.kind == "mapplet":  # its limits hold for the whole mapping
            raise
        stage.findings.partial(stage.line, f"{stage.name}: {error}", error.fragment)
        return transformations.untraced(stage, stage.kind)


def _mapplet(stage: Stage) -> Outputs:
    """Its own transformation of type Mapplet lists the outer ports, each with the inner port behind it."""
    outer, holder = stage.diagram, stage.element
    if outer.prefix.count(".") > _MAX_DEPTH:
        raise InputError(f"the mapplet {stage.definition.name} is inside itself.", stage.line)
    faces = (one for one in holder.findall("TRANSFORMATION") if key_of(one, "TYPE") == "mapplet")
    ports = {
        key_of(port): (key_of(port, "MAPPLETGROUP"), key_of(port, "REF_FIELD") or key_of(port))
        for face in faces
        for port in face.findall("TRANSFORMFIELD")
    }
    given: dict[str, Outputs] = {}
    for port, carried in stage.inputs.items():
        if port not in ports:
            raise InputError(f'the mapplet {stage.definition.name} has no port "{stage.filled[port]}".', stage.line)
        given.setdefault(ports[port][0], {})[ports[port][1]] = carried
    parameters = outer.run.session.parameters.within(_defaults(holder), stage.definition.name)
    results = _follow(Diagram(outer.run, holder, parameters, f"{stage.name}."), given)
    inner = {port: results.get((group, ""), {}).get(own) for port, (group, own) in ports.items()}
    return {port: carried for port, carried in inner.items() if carried}


def _border(stage: Stage) -> Outputs:
    """A mapplet's input or output, whose ports have only their inner side."""
    return stage.giving({key_of(port): stage.value(key_of(port)) for port in stage.ports})


_HANDLERS: dict[str, Callable[[Stage], Outputs]] = {
    SOURCE: tables.source,
    TARGET: tables.target,
    "source qualifier": tables.qualifier,
    "xml source qualifier": tables.application,
    "mq source qualifier": tables.application,
    "application source qualifier": tables.application,
    "app multi-group source qualifier": tables.application,
    "expression": transformations.expression,
    "filter": transformations.filter_rows,
    "router": transformations.router,
    "joiner": transformations.joiner,
    "aggregator": transformations.aggregator,
    "rank": transformations.rank,
    "sorter": transformations.sorter,
    "union": transformations.union,
    "union transformation": transformations.union,
    "normalizer": transformations.normalizer,
    "update strategy": transformations.update_strategy,
    "transaction control": transformations.transaction_control,
    "sequence": transformations.sequence,
    "sequence generator": transformations.sequence,
    "data masking": transformations.data_masking,
    "lookup": lookups.connected,
    "lookup procedure": lookups.connected,
    "mapplet": _mapplet,
    _INPUT: _border,
    _OUTPUT: _border,
}
