"""The transformations that compute, filter, group and combine rows."""

import re

from provgraph.model.lineage import Call
from provgraph.readers.etl.powercenter import lookups
from provgraph.readers.etl.powercenter.expressions import ExpressionScope
from provgraph.readers.etl.powercenter.repository import key_of
from provgraph.readers.etl.powercenter.stages import Outputs, PortValue, Stage
from provgraph.readers.etl.rows import product_of
from provgraph.readers.etl.targets import DELETE, INSERT, UPDATE
from provgraph.readers.files.safe_xml import Element
from provgraph.readers.files.xml import line_of
from provgraph.readers.flow.nodes import (
    EXPRESSION,
    Node,
    Origin,
    chosen,
    computed,
    condition,
    opaque,
    passed,
    rows_of,
)

_DROPS = re.compile(r"[(,]\s*error\s*\(", re.IGNORECASE)
_ACTIONS = (INSERT, UPDATE, DELETE)  # in the order of their codes


def _names(ports: list[Element]) -> str:
    return ", ".join(port.get("NAME", "") for port in ports)


def _origin(stage: Stage, port: Element, text: str) -> Origin:
    return Origin(EXPRESSION, text, line_of(port), stage.name, port.get("NAME", ""))


def _computed(stage: Stage) -> dict[str, Node]:
    """Return every port's value.

    A variable port may use itself or a later one, and then gets the value from the row before.
    """
    values = stage.passing()
    outputs = [port for port in stage.ports if key_of(port) not in values]
    values |= {key_of(port): Node() for port in outputs}
    scope = ExpressionScope(stage, values, lookups.called)
    for port in outputs:
        if key_of(port) != "rankindex" or stage.kind != "rank":
            values[key_of(port)].data.append(scope.evaluate(_origin(stage, port, port.get("EXPRESSION", ""))))
    return values


def _condition(stage: Stage, role: str, attribute: str) -> Node:
    origin = stage.origin(role, stage.attribute(attribute) or "TRUE", attribute)
    return ExpressionScope(stage, stage.passing(), lookups.called).evaluate(origin)


def _marked(stage: Stage, word: str) -> list[Element]:
    return [port for port in stage.ports if word in f"{key_of(port, 'EXPRESSIONTYPE')} {key_of(port, 'PORTTYPE')}"]


def expression(stage: Stage) -> Outputs:
    """Trace an Expression. ERROR() drops the row, so the conditions of a port that calls it also decide the rows."""
    values, conditions = _computed(stage), []
    for port in stage.ports:
        for value in values[key_of(port)].data:
            if value.origin and _DROPS.search(value.origin.text):
                conditions.append(condition(_tests_in(value), value.origin._replace(role="filter", name="")))
    return stage.outputs(values, *conditions)


def _tests_in(value: Node) -> list[Node]:
    """Return the conditions in a port's own expression, and not those in its inputs."""
    choices = list(value.data)
    for node in choices:
        choices += (part for part in node.data if part.origin is None and not part.through and part not in choices)
    return [test for node in choices for test in node.control]


def filter_rows(stage: Stage) -> Outputs:
    return stage.outputs(stage.passing(), _condition(stage, "filter", "filter condition"))


def joiner(stage: Stage) -> Outputs:
    sides = dict.fromkeys(carried.rows for carried in stage.inputs.values())
    return stage.outputs(stage.passing(), _condition(stage, "join", "join condition"), product_of(*sides))


def aggregator(stage: Stage) -> Outputs:
    values, keys = _computed(stage), _marked(stage, "groupby")
    grouping = condition((values[key_of(key)] for key in keys), stage.origin("group-by", _names(keys)))
    return stage.outputs(values, *[grouping] * bool(keys))


def rank(stage: Stage) -> Outputs:
    values, keys = _computed(stage), _marked(stage, "groupby")
    ranked = [port for port in _marked(stage, "rank") if key_of(port) != "rankindex"]
    text = f"{stage.attribute('top/bottom')} {stage.attribute('number of ranks')} by {_names(ranked)}".strip()
    origin = stage.origin("rank", text + f" for each {_names(keys)}" * bool(keys))
    ranking = condition((values[key_of(port)] for port in ranked + keys), origin)
    values["rankindex"] = computed([], [ranking], origin._replace(role=EXPRESSION, text="its rank", name="RANKINDEX"))
    return stage.outputs(values, ranking)


def sorter(stage: Stage) -> Outputs:
    values = stage.passing()
    distinct = condition(values.values(), stage.origin("distinct", _names(stage.ports), "distinct"))
    return stage.outputs(values, *[distinct] * stage.is_on("distinct"))


def router(stage: Stage) -> Outputs:
    """Trace a Router. A row goes to every group whose condition it meets, and to the default group if there is none."""
    values = stage.passing()
    outputs: Outputs = {}
    scope = ExpressionScope(stage, values, lookups.called)
    groups = [group for group in stage.element.findall("GROUP") if key_of(group, "TYPE") != "input"]
    tests = {
        group: scope.evaluate(
            Origin("router", group.get("EXPRESSION") or "TRUE", line_of(group), f"{stage.name}, {group.get('NAME')}")
        )
        for group in groups
        if "default" not in key_of(group, "TYPE")
    }
    for group in groups:
        others = Origin("router", "no other group's condition", line_of(group), f"{stage.name}, {group.get('NAME')}")
        ports = (port for port in stage.ports if key_of(port, "GROUP") == key_of(group))
        values_out = {
            key_of(port): values[key_of(port, "REF_FIELD")] for port in ports if key_of(port, "REF_FIELD") in values
        }
        outputs |= stage.outputs(values_out, tests.get(group) or condition(tests.values(), others))
    return outputs


def union(stage: Stage) -> Outputs:
    """Trace a Union. Each input group has the output's ports, in the same order."""
    sources: dict[str, list[str]] = {key_of(port): [] for port in stage.ports_of("OUTPUT")}
    pairs = [
        (key_of(dependency, "OUTPUTFIELD"), key_of(dependency, "INPUTFIELD"))
        for dependency in stage.element.iter("FIELDDEPENDENCY")
    ]
    for group in () if pairs else dict.fromkeys(port.get("GROUP") for port in stage.ports_of("INPUT")):
        pairs += zip(sources, (key_of(port) for port in stage.ports if port.get("GROUP") == group), strict=False)
    for output, port in pairs:
        sources.setdefault(output, []).append(port)
    return stage.outputs({port: passed(chosen(map(stage.value, ports)), stage.name) for port, ports in sources.items()})


def _field_of(port: Element) -> str:
    """Return the field of a normalizer's input port, which is called FIELD_in, or FIELD_in1 and so on."""
    return key_of(port, "REF_SOURCE_FIELD") or re.sub(r"_in\d*\Z", "", key_of(port))


def normalizer(stage: Stage) -> Outputs:
    """Trace a Normalizer. The ports of a field that occurs several times become rows. Generated keys have no source."""
    values, conditions = stage.passing(), []
    for port in stage.ports_of("OUTPUT"):
        field = key_of(port, "REF_SOURCE_FIELD") or key_of(port)
        inputs = [candidate for candidate in stage.ports_of("INPUT") if _field_of(candidate) == field]
        occurrences = [stage.value(key_of(occurrence)) for occurrence in inputs]
        if "generated" in key_of(port, "PORTTYPE"):
            values[key_of(port)] = computed([], [], _origin(stage, port, key_of(port, "PORTTYPE").split("/")[0]))
        elif len(inputs) > 1:
            values[key_of(port)] = chosen(occurrences, [], _origin(stage, port, f"each of {_names(inputs)}"))
            conditions.append(condition(occurrences, stage.origin("unpivot", _names(inputs))))
        elif inputs or field in stage.inputs:
            values[key_of(port)] = passed(occurrences[0] if occurrences else stage.value(field), stage.name)
    return stage.outputs(values, *conditions)


def update_strategy(stage: Stage) -> Outputs:
    attribute = "update strategy expression"
    test = _condition(stage, "strategy", attribute)
    text = test.origin.text.lower() if test.origin else ""
    actions = {action for action in _ACTIONS if f"dd_{action}" in text}
    if text in ("0", "1", "2"):
        actions = {_ACTIONS[int(text)]}
    elif not actions or re.search(r"[(,]\s*[012]\s*[,)]", text):  # by their codes, or from a port
        actions = set(_ACTIONS)
    elif text.count(",") == 1:  # IIF without an else gives 0
        actions.add(INSERT)
    outputs = stage.outputs(stage.passing(), test)
    return {port: carried._replace(actions=frozenset(actions)) for port, carried in outputs.items()}


def transaction_control(stage: Stage) -> Outputs:
    attribute = "transaction control condition"
    loses_rows = "rollback" in stage.attribute(attribute).lower()
    return stage.outputs(stage.passing(), *([_condition(stage, "filter", attribute)] if loses_rows else []))


def sequence(stage: Stage) -> Outputs:
    return stage.outputs({key_of(port): computed([], [], _origin(stage, port, "a sequence")) for port in stage.ports})


def data_masking(stage: Stage) -> Outputs:
    """Trace a Data Masking. No edge is marked as masked, as its rules are stored in a form that is not documented."""
    values = stage.passing()
    for port in stage.ports_of("OUTPUT"):
        if (unmasked := key_of(port).removeprefix("out_")) in values:
            values[key_of(port)] = computed(
                [stage.value(unmasked)], [], _origin(stage, port, f"{unmasked} after masking rules")
            )
    return stage.outputs(values)


def unknown(stage: Stage) -> Outputs:
    kind = stage.element.get("TEMPLATENAME") or stage.instance.get("TRANSFORMATION_TYPE") or "transformation"
    if procedure := stage.attribute("stored procedure name"):
        stage.findings.calls[Call(stage.findings.mapping_name, procedure, stage.line)] = None
    cause = f"the {kind} {stage.definition.name} is not in this file" if stage.definition.element is None else ""
    cause = cause or f"{kind} {procedure}".strip() + " is not a transformation that can be read"
    stage.findings.report(stage.line, f"{stage.name}: {cause}, so it is traced by dataset only.")
    return untraced(stage, kind)


def untraced(stage: Stage, kind: str) -> Outputs:
    whole = opaque(
        (carried.value for carried in stage.inputs.values()), stage.origin(EXPRESSION, f"{kind}, not traced")
    )
    rows = rows_of(stage.rows(), whole)
    return {port: PortValue(whole, rows, stage.actions) for port in stage.used}
