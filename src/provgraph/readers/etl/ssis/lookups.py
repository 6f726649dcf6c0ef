"""The components that look into a reference."""

from provgraph.readers.etl.rows import Rows
from provgraph.readers.etl.ssis.adapters import file_of
from provgraph.readers.etl.ssis.components import (
    Component,
    Outputs,
    external_name,
)
from provgraph.readers.etl.ssis.properties import id_of, identifier, settings_of
from provgraph.readers.flow.nodes import EXPRESSION, Node, chosen, computed, condition, opaque, passed, rows_of
from provgraph.readers.prov.safe_xml import Element


def _reference(component: Component) -> Rows:
    if component.setting("connectiontype") == "1":
        held = component.flow.package.held.get(component.flow.package.connections.name(component.connection))
        return held or file_of(component).read()
    if table := component.setting("referencetablename") or component.setting("matchindexname"):
        return component.database().table(table, line=component.line).read()
    if component.setting("cachetype") not in ("", "0") and (text := component.setting("sqlcommandparam")):
        keys = [one for one in component.setting("parametermap").split(";") if identifier(one)]
        return component.database().query(component.sql(text, map(component.referred, keys)))
    return component.database().query(component.sql(component.setting("sqlcommand")))


def lookup(component: Component) -> Outputs:
    """Its keys decide what it returns, and also the rows if those without a match leave by another way."""
    reference = _reference(component)

    def column(name: str) -> Node:
        if (found := reference.find(name)) is None:
            component.findings.partial(component.line, f'{component.name}: what it reads has no column "{name}".')
        component.findings.mention(found.data if found else (), component.line)
        return found or opaque(reference.values())

    keys = [(one, name) for one in component.used if (name := settings_of(one).get("jointoreferencecolumn"))]
    sign = "~" if "minsimilarity" in component.settings else "="
    text = " AND ".join(f"{component.label(one)} {sign} reference.{name}" for one, name in keys)
    inputs = [node for one, name in keys for node in (component.value(one), column(name))]
    deciding = [condition(inputs, component.origin("lookup", text)), reference.rows]

    def value(own: Element) -> Node:
        settings = settings_of(own)
        if name := settings.get("copyfromreferencecolumn"):
            return chosen([column(name)], deciding, component.origin(EXPRESSION, f"{name} of the reference", own))
        if identifier(settings.get("sourceinputcolumnlineageid", "0")) not in ("0", "-1", "") and (
            settings.get("columntype", "0") == "0"
        ):
            return passed(component.referred(settings["sourceinputcolumnlineageid"]), component.name)
        return computed(inputs, [], component.origin(EXPRESSION, "how well it matches", own))

    redirects = any(one.get("errorRowDisposition") == "RedirectRow" for one in (*component.outputs, *component.inputs))
    splits = (
        redirects
        or component.setting("nomatchbehavior") == "1"
        or component.setting("maxoutputmatchesperinput") not in ("", "1")
    )
    replaced = [one for one in component.used if settings_of(one).get("copyfromreferencecolumn")]
    outputs = component.giving(value, *[rows_of(*deciding)] * splits, replaced=replaced)
    for unmatched in component.outputs[1:]:
        outputs[id_of(unmatched)] = component.passing(unmatched, {}, *deciding)
    return outputs


def changing_dimension(component: Component) -> Outputs:
    """It sends a row one way or another, by comparing its columns with the dimension's. Later components write."""
    reference = component.database().query(component.sql(component.setting("sqlcommand")))
    compared = [one for one in component.used if settings_of(one).get("columntype", "0") != "0"]
    own = (reference.find(external_name(one) or component.label(one)) for one in compared)
    origin = component.origin("lookup", f"compares {component.labels(compared)} with the dimension")
    comparison = condition([*map(component.value, compared), *filter(None, own)], origin)
    return component.giving(lambda _: Node(), comparison, reference.rows)
