"""The steps that add, change, rename and drop fields."""

from provgraph.model.lineage import MASKED
from provgraph.readers.etl.kettle.expressions import FORMULA, JAVA, evaluate
from provgraph.readers.etl.kettle.projects import is_on, text_of
from provgraph.readers.etl.kettle.steps import KettleStep, NamedValue
from provgraph.readers.etl.rows import Rows, unknown_fields
from provgraph.readers.flow.nodes import EXPRESSION, Node, chosen, computed, opaque, passed, rows_of


def _renamed(step: KettleStep, value: Node, old: str, new: str) -> NamedValue:
    if new and new != old:
        return new, chosen([value], [], step.origin(EXPRESSION, old, new))
    return old, passed(value, step.name)


def select(step: KettleStep) -> Rows:
    """Trace a Select Values. It selects, then removes, then changes types, which may rename too."""
    rows = step.main
    if pairs := [(text_of(field, "name"), text_of(field, "rename")) for field in step.elements("fields/field")]:
        fields = [_renamed(step, step.value(old), old, new) for old, new in pairs]
        others = step.output(removed=[old for old, _ in pairs]) if step.is_on("fields/select_unspecified") else Rows()
        rows = Rows(fields + sorted(others.fields, key=lambda field: field[0]), rows.rows, others.gap)
    rows = step.output(removed=step.names("fields/remove/name"), rows=rows)
    changed = {}
    for meta in step.elements("fields/meta"):
        old, kind = text_of(meta, "name"), text_of(meta, "type")
        new, value = _renamed(step, step.value(old, rows), old, text_of(meta, "rename"))
        if kind not in ("", "-", "None"):
            value = computed([step.value(old, rows)], [], step.origin(EXPRESSION, f"{old} as {kind}", new))
        changed[old.lower()] = new, value
    fields = [changed.pop(name.lower(), (name, value)) for name, value in rows.fields]
    return Rows(fields + list(changed.values()), rows.rows, rows.gap)


def calculator(step: KettleStep) -> Rows:
    """Trace a Calculator. A calculation may use those before it, even one that is then removed."""
    rows, temporary = step.output(), []
    for calculation in step.elements("calculation"):
        name, kind = text_of(calculation, "field_name"), text_of(calculation, "calc_type")
        names = [operand for tag in ("field_a", "field_b", "field_c") if (operand := text_of(calculation, tag))]
        inputs = [step.value(argument, rows) for argument in names if kind != "CONSTANT"]
        origin = step.origin(EXPRESSION, f"{kind}({', '.join(names)})", name, calculation)
        how = chosen if kind in ("COPY_FIELD", "COPY_OF_FIELD", "NVL") else computed
        rows = step.output([(name, how(inputs, [], origin))], rows=rows)
        temporary += [rows.fields[-1][0]] * is_on(calculation, "remove")
    return step.output(removed=temporary, rows=rows)


def formula(step: KettleStep) -> Rows:
    rows, language = step.output(), JAVA if step.text("type") == "Janino" else FORMULA
    for element in step.elements("formula", "formulas/formula"):
        replaced, text = text_of(element, "replace_field"), text_of(element, "formula_string", "formula")
        name = replaced or text_of(element, "field_name")
        field = name, evaluate(step, language, step.origin(EXPRESSION, text, name, element), rows)
        rows = step.output(replaced=[field], rows=rows) if replaced else step.output([field], rows=rows)
    return rows


def _into(step: KettleStep, changes: list[tuple[str, str, list[str]]], how: str) -> Rows:
    """Apply changes to fields.

    Each has a field, the new field that takes the result if there is one, and any other inputs.
    """
    results = [
        (new, step.computed_field(new or old, f"{how}({', '.join([old, *more])})", old, *more))
        for old, new, more in changes
    ]
    return step.output([field for new, field in results if new], replaced=[field for new, field in results if not new])


def strings(step: KettleStep) -> Rows:
    changes = [
        (
            text_of(field, "in_stream_name"),
            text_of(field, "out_stream_name"),
            [other] if (other := text_of(field, "replace_field_by_string")) else [],
        )
        for field in step.elements("fields/field")
    ]
    return _into(step, changes, step.text("type"))


def mapped(step: KettleStep) -> Rows:
    """Trace a Value Mapper or a Number Range."""
    change = step.text("field_to_use", "inputField"), step.text("target_field", "outputField")
    return _into(step, [(*change, [])], step.text("type"))


def nulls(step: KettleStep) -> Rows:
    """Trace a step that puts a constant for null, or null for a constant. Any other value stays as it is."""
    names = step.names("fields/field/name")
    if step.text("type") == "IfNull" and not step.is_on("selectFields"):
        names = [name for name, _ in step.main.fields]
    origins = [step.origin(EXPRESSION, f"{step.text('type')}({name})", name) for name in names]
    return step.output(replaced=[(origin.name, chosen([step.value(origin.name)], [], origin)) for origin in origins])


def set_constant(step: KettleStep) -> Rows:
    return step.output(replaced=step.constants(step.names("fields/field/name")))


def set_field(step: KettleStep) -> Rows:
    rows = step.output()
    for field in step.elements("fields/field"):
        name, other = text_of(field, "name"), text_of(field, "replaceby")
        rows = step.output(replaced=[_renamed(step, step.value(other, rows), other, name)], rows=rows)
    return rows


def coalesce(step: KettleStep) -> Rows:
    fields = []
    for field in step.elements("fields/field"):
        names = [text_of(child, "name") for child in field.findall("input/field")]
        origin = step.origin(EXPRESSION, f"COALESCE({', '.join(names)})", text_of(field, "name"), field)
        fields.append((origin.name, chosen(map(step.value, names), [], origin)))
    return step.output(replaced=fields)


def combined(step: KettleStep) -> Rows:
    """Trace a step that combines fields into one: as text, as XML or as a checksum.

    Without a list it takes them all.
    """
    name = step.text("ConcatFields/targetFieldName", "resultfieldName", "valuename")
    kind, names = step.text("checksumtype", "type"), step.names("fields/field/name")
    inputs = list(map(step.value, names)) or step.main.values()
    origin = step.origin(EXPRESSION, f"{kind}({', '.join(names) or '*'})", name)
    value = computed(inputs, [], origin, MASKED if kind.startswith(("MD5", "SHA")) else "")
    return step.output([(name, value)], removed=names * step.is_on("ConcatFields/removeSelectedFields"))


def split(step: KettleStep) -> Rows:
    """Trace a Split Fields, whose parts take the place of the field."""
    source, rows = step.text("splitfield"), step.output()
    parts = [step.computed_field(name, f"a part of {source}", source) for name in step.names("fields/field/name")]
    at = next((n for n, (name, _) in enumerate(rows.fields) if name.lower() == source.lower()), len(rows.fields))
    rows.fields[at : at + 1] = parts
    return rows


def regex(step: KettleStep) -> Rows:
    source, pattern = step.text("matcher"), step.text("script")
    names = step.names("resultfieldname") + step.names("fields/field/name") * step.is_on("allowcapturegroups")
    fields = [step.computed_field(name, f"{source} matched with {pattern}", source) for name in names]
    return step.output(replaced=fields) if step.is_on("replacefields") else step.output(fields)


def numbered(step: KettleStep) -> Rows:
    """Trace a step that adds a counter or a flag, which may start again when some fields change."""
    name, keys = step.text("valuename", "resultfieldName", "resultfieldname"), step.names("fields/field/name")
    return step.output(
        [step.computed_field(name, step.text("type"), control=[step.condition_on("partition", keys)] * bool(keys))]
    )


def script(step: KettleStep) -> Rows:
    """Trace a script.

    The sources of the fields that it declares are not known. Other fields pass, unless it can reach them or the rows.
    """
    code = " ".join(step.names("jsScripts/jsScript/jsScript_script", "script"))
    if step.is_on("compatible") or any(word in code for word in ("setValue", "putRow", "row[")):
        return unknown(step)
    _report(step)
    whole = _whole(step)
    fields = [
        (is_on(field, "replace"), (text_of(field, "rename", "name"), whole)) for field in step.elements("fields/field")
    ]
    added, replaced = ([field for replaces, field in fields if replaces == wanted] for wanted in (False, True))
    return step.output(added, *[whole] * ("_Status" in code), replaced=replaced)


def unknown(step: KettleStep) -> Rows:
    _report(step)
    return untraced(step)


def untraced(step: KettleStep) -> Rows:
    """Return the rows of a step that cannot be read, and so may change any field and add others."""
    whole = _whole(step)
    rows = rows_of(*(incoming.rows for incoming in step.inputs.values()), whole)
    return Rows([(name, whole) for name, _ in step.main.fields], rows, unknown_fields("", whole))


def _report(step: KettleStep) -> None:
    kind = step.text("type") or "one without a type"
    step.findings.report(
        step.line, f"{step.name}: {kind} is not a step that can be read, so it is traced by dataset only."
    )


def _whole(step: KettleStep) -> Node:
    inputs = (value for rows in step.inputs.values() for value in rows.values())
    return opaque(inputs, step.origin(EXPRESSION, f"{step.text('type')}, not traced"))
