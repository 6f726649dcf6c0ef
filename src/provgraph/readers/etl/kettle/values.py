"""The steps that add, change, rename and drop fields."""

from provgraph.model.lineage import MASKED
from provgraph.readers.etl.kettle.expressions import FORMULA, JAVA, evaluate
from provgraph.readers.etl.kettle.projects import is_on, text_of
from provgraph.readers.etl.kettle.steps import Field, KettleStep
from provgraph.readers.etl.rows import Rows, unknown_fields
from provgraph.readers.flow.nodes import EXPRESSION, Node, chosen, computed, opaque, passed, rows_of


def _renamed(step: KettleStep, value: Node, old: str, new: str) -> Field:
    if new and new != old:
        return new, chosen([value], [], step.origin(EXPRESSION, old, new))
    return old, passed(value, step.name)


def select(step: KettleStep) -> Rows:
    """It selects, then removes, then changes types, which renames too."""
    rows = step.main
    if pairs := [(text_of(one, "name"), text_of(one, "rename")) for one in step.each("fields/field")]:
        fields = [_renamed(step, step.value(old), old, new) for old, new in pairs]
        others = step.giving(removed=[old for old, _ in pairs]) if step.says("fields/select_unspecified") else Rows()
        rows = Rows(fields + sorted(others.fields, key=lambda field: field[0]), rows.rows, others.gap)
    rows = step.giving(removed=step.names("fields/remove/name"), rows=rows)
    changed = {}
    for one in step.each("fields/meta"):
        old, kind = text_of(one, "name"), text_of(one, "type")
        new, value = _renamed(step, step.value(old, rows), old, text_of(one, "rename"))
        if kind not in ("", "-", "None"):
            value = computed([step.value(old, rows)], [], step.origin(EXPRESSION, f"{old} as {kind}", new))
        changed[old.lower()] = new, value
    fields = [changed.pop(name.lower(), (name, value)) for name, value in rows.fields]
    return Rows(fields + list(changed.values()), rows.rows, rows.gap)


def calculator(step: KettleStep) -> Rows:
    """A calculation may use those before it, even one that is then removed."""
    rows, temporary = step.giving(), []
    for one in step.each("calculation"):
        name, kind = text_of(one, "field_name"), text_of(one, "calc_type")
        names = [own for tag in ("field_a", "field_b", "field_c") if (own := text_of(one, tag))]
        inputs = [step.value(own, rows) for own in names if kind != "CONSTANT"]
        origin = step.origin(EXPRESSION, f"{kind}({', '.join(names)})", name, one)
        how = chosen if kind in ("COPY_FIELD", "COPY_OF_FIELD", "NVL") else computed
        rows = step.giving([(name, how(inputs, [], origin))], rows=rows)
        temporary += [rows.fields[-1][0]] * is_on(one, "remove")
    return step.giving(removed=temporary, rows=rows)


def formula(step: KettleStep) -> Rows:
    rows, language = step.giving(), JAVA if step.text("type") == "Janino" else FORMULA
    for one in step.each("formula", "formulas/formula"):
        replaced, text = text_of(one, "replace_field"), text_of(one, "formula_string", "formula")
        name = replaced or text_of(one, "field_name")
        field = name, evaluate(step, language, step.origin(EXPRESSION, text, name, one), rows)
        rows = step.giving(replaced=[field], rows=rows) if replaced else step.giving([field], rows=rows)
    return rows


def _into(step: KettleStep, changes: list[tuple[str, str, list[str]]], how: str) -> Rows:
    """Each change has a field, the new field that takes the result if there is one, and what else goes into it."""
    made = [(new, step.made(new or old, f"{how}({', '.join([old, *more])})", old, *more)) for old, new, more in changes]
    return step.giving([field for new, field in made if new], replaced=[field for new, field in made if not new])


def strings(step: KettleStep) -> Rows:
    changes = [
        (
            text_of(one, "in_stream_name"),
            text_of(one, "out_stream_name"),
            [other] if (other := text_of(one, "replace_field_by_string")) else [],
        )
        for one in step.each("fields/field")
    ]
    return _into(step, changes, step.text("type"))


def mapped(step: KettleStep) -> Rows:
    """A value mapper, or a range of numbers."""
    change = step.text("field_to_use", "inputField"), step.text("target_field", "outputField")
    return _into(step, [(*change, [])], step.text("type"))


def nulls(step: KettleStep) -> Rows:
    """A constant for null, or null for a constant. What is not replaced stays as it is."""
    names = step.names("fields/field/name")
    if step.text("type") == "IfNull" and not step.says("selectFields"):
        names = [name for name, _ in step.main.fields]
    origins = [step.origin(EXPRESSION, f"{step.text('type')}({name})", name) for name in names]
    return step.giving(replaced=[(one.name, chosen([step.value(one.name)], [], one)) for one in origins])


def set_constant(step: KettleStep) -> Rows:
    return step.giving(replaced=step.constants(step.names("fields/field/name")))


def set_field(step: KettleStep) -> Rows:
    rows = step.giving()
    for one in step.each("fields/field"):
        name, other = text_of(one, "name"), text_of(one, "replaceby")
        rows = step.giving(replaced=[_renamed(step, step.value(other, rows), other, name)], rows=rows)
    return rows


def coalesce(step: KettleStep) -> Rows:
    fields = []
    for one in step.each("fields/field"):
        names = [text_of(own, "name") for own in one.findall("input/field")]
        origin = step.origin(EXPRESSION, f"COALESCE({', '.join(names)})", text_of(one, "name"), one)
        fields.append((origin.name, chosen(map(step.value, names), [], origin)))
    return step.giving(replaced=fields)


def combined(step: KettleStep) -> Rows:
    """Several fields into one: joined, as XML, or as a checksum. Without a list it is all of them."""
    name = step.text("ConcatFields/targetFieldName", "resultfieldName", "valuename")
    kind, names = step.text("checksumtype", "type"), step.names("fields/field/name")
    inputs = list(map(step.value, names)) or step.main.values()
    origin = step.origin(EXPRESSION, f"{kind}({', '.join(names) or '*'})", name)
    value = computed(inputs, [], origin, MASKED if kind.startswith(("MD5", "SHA")) else "")
    return step.giving([(name, value)], removed=names * step.says("ConcatFields/removeSelectedFields"))


def split(step: KettleStep) -> Rows:
    """The parts take the place of the field."""
    source, rows = step.text("splitfield"), step.giving()
    parts = [step.made(name, f"a part of {source}", source) for name in step.names("fields/field/name")]
    at = next((n for n, (name, _) in enumerate(rows.fields) if name.lower() == source.lower()), len(rows.fields))
    rows.fields[at : at + 1] = parts
    return rows


def regex(step: KettleStep) -> Rows:
    source, pattern = step.text("matcher"), step.text("script")
    names = step.names("resultfieldname") + step.names("fields/field/name") * step.says("allowcapturegroups")
    fields = [step.made(name, f"{source} matched with {pattern}", source) for name in names]
    return step.giving(replaced=fields) if step.says("replacefields") else step.giving(fields)


def numbered(step: KettleStep) -> Rows:
    """A counter or a flag, which may start again when some fields change."""
    name, keys = step.text("valuename", "resultfieldName", "resultfieldname"), step.names("fields/field/name")
    return step.giving([step.made(name, step.text("type"), control=[step.test("partition", keys)] * bool(keys))])


def script(step: KettleStep) -> Rows:
    """The fields that it declares are not known. Others pass, unless it can reach them or the rows."""
    code = " ".join(step.names("jsScripts/jsScript/jsScript_script", "script"))
    if step.says("compatible") or any(word in code for word in ("setValue", "putRow", "row[")):
        return unknown(step)
    _report(step)
    whole = _whole(step)
    fields = [(is_on(one, "replace"), (text_of(one, "rename", "name"), whole)) for one in step.each("fields/field")]
    added, replaced = ([field for replaces, field in fields if replaces == wanted] for wanted in (False, True))
    return step.giving(added, *[whole] * ("_Status" in code), replaced=replaced)


def unknown(step: KettleStep) -> Rows:
    _report(step)
    return untraced(step)


def untraced(step: KettleStep) -> Rows:
    """It may change any field, and add others."""
    whole = _whole(step)
    rows = rows_of(*(one.rows for one in step.inputs.values()), whole)
    return Rows([(name, whole) for name, _ in step.main.fields], rows, unknown_fields("", whole))


def _report(step: KettleStep) -> None:
    kind = step.text("type") or "one without a type"
    step.findings.partial(
        step.line, f"{step.name}: {kind} is not a step that can be read, so it is traced by dataset only."
    )


def _whole(step: KettleStep) -> Node:
    inputs = (value for rows in step.inputs.values() for value in rows.values())
    return opaque(inputs, step.origin(EXPRESSION, f"{step.text('type')}, not traced"))
