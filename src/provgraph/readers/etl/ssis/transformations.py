"""The components that compute, split, group and combine rows."""

from provgraph.readers.etl.rows import product_of
from provgraph.readers.etl.ssis.components import Component, Outputs, columns_of, is_error, lineage_of
from provgraph.readers.etl.ssis.properties import id_of, identifier, settings_of
from provgraph.readers.files.safe_xml import Element
from provgraph.readers.flow.nodes import EXPRESSION, Node, chosen, computed, condition, counted, opaque, passed

_SOURCES = ("sourceinputcolumnlineageid", "copycolumnid", "inputcolumnlineageid", "sortcolumnid", "inputcolumnid")
_AGGREGATES = ("", "COUNT({})", "COUNT(*)", "COUNT(DISTINCT {})", "SUM({})", "AVG({})", "MIN({})", "MAX({})")
_JOINS = {"0": "full ", "1": "left "}


def _source(column: Element) -> str:
    return next(filter(None, map(settings_of(column).get, _SOURCES)), "")


def _source_name(component: Component, reference: str) -> str:
    column = component.flow.columns.get(identifier(reference))
    return "" if column is None else component.label(column)


def _carried(component: Component, column: Element) -> Node:
    return passed(component.referred(_source(column)), component.name)


def passing(component: Component) -> Outputs:
    """Trace a component that passes its rows on.

    What it adds, such as a row count or the package's name, has no source.
    """
    return component.streams(lambda column: computed([], [], component.origin(EXPRESSION, "set by the run", column)))


def row_count(component: Component) -> Outputs:
    name, rows = component.setting("variablename"), component.rows()
    origin = component.origin(EXPRESSION, "COUNT(*)")._replace(name=name)
    component.flow.variables.find(name).value = computed(counted(rows), [rows], origin)
    return passing(component)


def derived(component: Component) -> Outputs:
    replaced = [
        column for column in component.used if settings_of(column).keys() & {"expression", "friendlyexpression"}
    ]
    return component.streams(lambda column: component.evaluate(EXPRESSION, column), replaced=replaced)


def converted(component: Component) -> Outputs:
    def value(column: Element) -> Node:
        source = _source(column) or lineage_of(column)
        how = f"(DT_{column.get('dataType', '').upper()})" if "mapflags" not in settings_of(column) else "mapped"
        origin = component.origin(EXPRESSION, f"{how} {_source_name(component, source)}", column)
        return computed([component.referred(source)], [], origin)

    return component.streams(value, replaced=component.writable)


def copied(component: Component) -> Outputs:
    return component.streams(lambda column: _carried(component, column))


def split(component: Component) -> Outputs:
    """Trace a Conditional Split. A row goes to the first output whose condition it meets."""
    cases = [
        output for output in component.outputs if settings_of(output).keys() & {"expression", "friendlyexpression"}
    ]
    cases.sort(key=lambda case: settings_of(case).get("evaluationorder", "").zfill(6))
    tests = [component.evaluate("split", case) for case in cases]
    return {
        id_of(output): component.passing(output, {}, *(tests[: cases.index(output) + 1] if output in cases else tests))
        for output in component.outputs
    }


def union(component: Component) -> Outputs:
    sources: dict[str, list[Node]] = {}
    for column in component.used:
        output = identifier(settings_of(column).get("outputcolumnlineageid", ""))
        sources.setdefault(output, []).append(component.value(column))
    return component.streams(lambda column: passed(chosen(sources.get(lineage_of(column), ())), component.name))


def sort(component: Component) -> Outputs:
    keys = [column for column in component.used if settings_of(column).get("newsortkeyposition", "0") != "0"]
    distinct = condition(map(component.value, keys), component.origin("distinct", component.labels(keys)))
    drops = component.setting("eliminateduplicates").lower() in ("true", "1", "-1")
    return component.streams(lambda column: _carried(component, column), *[distinct] * drops)


def merge_join(component: Component) -> Outputs:
    """Trace a Merge Join. Its keys are the first columns that each side is sorted by."""
    count = component.setting("numkeycolumns")
    sides = []
    for holder, stream in component.inputs.items():
        stated = {lineage_of(column): column.get("cachedSortKeyPosition") for column in columns_of(holder)}
        positions = {
            (stated.get(key) or component.flow.columns[key].get("sortKeyPosition") or "0").lstrip("-").zfill(6): key
            for key in stream.values
        }
        keys = [positions[position] for position in sorted(positions) if position.strip("0")]
        sides.append([(key, stream.values[key]) for key in keys[: int(count) if count.isdecimal() else None]])
    if not all(sides):
        component.findings.report(component.line, f"{component.name}: the keys of its join are not known.")
    text = " AND ".join(
        " = ".join(_source_name(component, key) for key, _ in pair) for pair in zip(*sides, strict=False)
    )
    origin = component.origin("join", _JOINS.get(component.setting("jointype"), "") + text)
    join = condition((value for side in sides for _, value in side), origin)
    product = product_of(*(stream.rows for stream in component.inputs.values()))
    return component.streams(lambda column: _carried(component, column), join, product)


def aggregate(component: Component) -> Outputs:
    """Trace an Aggregate. Each output has its own grouping."""
    outputs = {}
    for output in component.outputs:
        values, keys = {}, []
        for column in columns_of(output):
            settings = settings_of(column)
            kind, source = settings.get("aggregationtype", "0"), settings.get("aggregationcolumnid", "")
            if kind == "0":
                keys.append(column)
                values[lineage_of(column)] = passed(component.referred(source), component.name)
                continue
            form = dict(zip("01234567", _AGGREGATES, strict=True)).get(kind, "aggregate of {}")
            origin = component.origin(EXPRESSION, form.format(_source_name(component, source)), column)
            inputs = counted(component.rows()) if kind == "2" else [component.referred(source)]
            values[lineage_of(column)] = computed(inputs, [], origin)
        grouping = condition(
            (values[lineage_of(key)] for key in keys), component.origin("group-by", component.labels(keys))
        )
        outputs[id_of(output)] = component.passing(output, values, *[grouping] * bool(keys))
    return outputs


def pivot(component: Component) -> Outputs:
    sets, keys = ([column for column in component.used if settings_of(column).get("pivotusage") == use] for use in "12")

    def value(column: Element) -> Node:
        settings = settings_of(column)
        source = settings.get("sourcecolumn", "")
        if not (wanted := settings.get("pivotkeyvalue")):
            return passed(component.referred(source), component.name)
        text = f"{_source_name(component, source)} where {component.labels(keys)} is {wanted}"
        return chosen(
            [component.referred(source)], map(component.value, keys), component.origin(EXPRESSION, text, column)
        )

    return component.streams(
        value, condition(map(component.value, sets), component.origin("group-by", component.labels(sets)))
    )


def unpivot(component: Component) -> Outputs:
    turned = [column for column in component.used if settings_of(column).get("pivotkeyvalue")]

    def value(column: Element) -> Node:
        sources = [
            input_column
            for input_column in component.used
            if identifier(settings_of(input_column).get("destinationcolumn", "")) == lineage_of(column)
        ]
        return chosen(
            map(component.value, sources),
            [],
            component.origin(EXPRESSION, component.labels(sources) or "the pivot key", column),
        )

    return component.streams(
        value, condition(map(component.value, turned), component.origin("unpivot", component.labels(turned)))
    )


def unknown(component: Component, kind: str) -> Outputs:
    message = f"{component.name}: {kind} is not a component that can be read, so it is traced by dataset only."
    component.findings.report(component.line, message)
    return untraced(component, kind)


def untraced(component: Component, kind: str) -> Outputs:
    """Return the outputs of a component that cannot be read.

    Columns that it may only read pass a synchronous output unchanged.
    """
    inputs = [component.value(column) for column in component.used]
    whole = opaque(inputs or component.everything(), component.origin(EXPRESSION, f"{kind}, not traced"))
    outputs = component.streams(lambda _: whole, replaced=component.writable)
    for output in component.outputs:
        keeps_rows = output.get("synchronousInputId", "0") != "0" and output.get("exclusionGroup", "0") == "0"
        if not keeps_rows and not is_error(output):
            outputs[id_of(output)] = outputs[id_of(output)]._replace(rows=component.rows(whole))
    return outputs
