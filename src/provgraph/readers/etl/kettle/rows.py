"""The steps that filter, route, join, group and reshape rows."""

from provgraph.readers.etl.kettle.expressions import JAVA, condition_tree, evaluate
from provgraph.readers.etl.kettle.lookups import joined_gap
from provgraph.readers.etl.kettle.projects import text_of
from provgraph.readers.etl.kettle.steps import KettleStep, NamedValue
from provgraph.readers.etl.rows import Rows, merged, product_of
from provgraph.readers.flow.nodes import EXPRESSION, chosen, computed, condition, counted


def passing(step: KettleStep) -> Rows:
    return step.output(step.constants(step.names("cloneflagfield", "clonenumfield", "linenumfield")))


def to_other_run(step: KettleStep) -> Rows:
    step.findings.notes[f"{step.name} hands its rows to another file's run, which is not followed."] = None
    return step.output()


def filter_rows(step: KettleStep) -> Rows:
    """Trace a Filter Rows. The same fields decide the rows that it sends either way."""
    return step.output((), condition_tree(step, "filter", step.main))


def java_filter(step: KettleStep) -> Rows:
    return step.output((), evaluate(step, JAVA, step.origin("filter", step.text("condition")), step.main))


def switch(step: KettleStep) -> Rows:
    name, cases = step.text("fieldname"), dict[str, list[str]]()
    for case in step.elements("cases/case"):
        cases.setdefault(text_of(case, "target_step", "target_transform"), []).append(text_of(case, "value"))
    cases.pop(step.text("default_target_step", "default_target_transform"), None)
    for target, values in cases.items():
        step.route(target, step.output((), step.condition_on("router", [name], f"{name} is {' or '.join(values)}")))
    return step.output((), step.condition_on("router", [name], f"{name} matches no other case"))


def validator(step: KettleStep) -> Rows:
    """Trace a Data Validator. Its other hops bring lists of allowed values."""
    lists = []
    for field in step.elements("validator_field"):
        if allowed := step.inputs.pop(text_of(field, "sourcing_step", "sourcing_transform").lower(), None):
            lists += [allowed.rows, step.value(text_of(field, "sourcing_field"), allowed)]
    names = step.names("validator_field/name")
    result = step.output(
        (), condition([*map(step.value, names), *lists], step.origin("filter", f"{', '.join(names)} are valid"))
    )
    step.rejected = result
    return result


def unique(step: KettleStep) -> Rows:
    names = step.names("fields/field/name")
    test = (
        step.condition_on("distinct", names)
        if names
        else condition(step.main.values(), step.origin("distinct", "all fields"))
    )
    name = step.text("count_field") * step.is_on("count_rows")
    count = name, computed(counted(step.main.rows), [], step.origin(EXPRESSION, "COUNT(*)", name))
    step.rejected = step.output((), test)
    return step.output([count] * bool(name), test)


def sort(step: KettleStep) -> Rows:
    return unique(step) if step.is_on("unique_rows") else step.output()


def _side_by_side(step: KettleStep, sides: list[Rows]) -> Rows:
    rest = [field for side in sides[1:] for field in side.fields]
    conditions = [*(side.rows for side in sides[1:]), product_of(*(side.rows for side in sides))]
    joined = step.output(rest, *conditions, rows=sides[0] if sides else None)
    return Rows(joined.fields, joined.rows, joined_gap(step, sides))


def _joined(step: KettleStep, sides: list[Rows], keys: list[list[str]]) -> Rows:
    text = " AND ".join(" = ".join(pair) for pair in zip(*keys, strict=False))
    inputs = [step.value(name, side) for side, names in zip(sides, keys, strict=False) for name in names]
    kind = step.text("join_type").lower().replace("inner", "")
    return step.output(
        (), condition(inputs, step.origin("join", f"{kind} {text}".strip())), rows=_side_by_side(step, sides)
    )


def merge_join(step: KettleStep) -> Rows:
    sides = [step.side_input(f"step{n}", f"transform{n}") for n in "12"]
    return _joined(step, sides, [step.names(f"keys_{n}/key") for n in "12"])


def multiway_join(step: KettleStep) -> Rows:
    keys = [[name.strip() for name in key.split(",")] for key in step.names("keys/key")]
    tags = [(f"step{n}", f"transform{n}", f"transforms/transform[{n + 1}]") for n in range(len(keys))]
    return _joined(step, [step.side_input(*paths) for paths in tags], keys)


def join_rows(step: KettleStep) -> Rows:
    first = step.text("main").lower()
    joined = _side_by_side(step, [step.inputs[name] for name in sorted(step.inputs, key=lambda name: name != first)])
    return step.output((), condition_tree(step, "join", joined), rows=joined)


def merge_rows(step: KettleStep) -> Rows:
    """Trace a Merge Rows, which compares two versions of each row and flags it: new, changed, deleted or identical."""
    both = merged([step.side_input("reference"), step.side_input("compare")])
    keys, values, name = step.names("keys/key"), step.names("values/value"), step.text("flag_field")
    match = condition((step.value(key, both) for key in keys), step.origin("join", ", ".join(keys)))
    origin = step.origin(EXPRESSION, f"whether {', '.join(values) or 'the row'} changed", name)
    flag = computed([], [match, *(step.value(value, both) for value in values)], origin)
    return step.output([(name, flag)], match, rows=both)


def group(step: KettleStep) -> Rows:
    """Trace a grouping step. If it keeps all rows, the group is a window, and decides only the new fields."""
    keys = step.names("group/field/name")
    keeps = step.is_on("all_rows") or step.text("type") == "AnalyticQuery"
    grouping = [step.condition_on("partition" if keeps else "group-by", keys)] * bool(keys)
    fields: list[NamedValue] = []
    for field in step.elements("fields/field"):
        name, subject, kind = (text_of(field, tag) for tag in ("aggregate", "subject", "type"))
        inputs = counted(step.main.rows) if kind == "COUNT_ANY" else [step.value(subject)]
        origin = step.origin(EXPRESSION, f"{kind}({'*' if kind == 'COUNT_ANY' else subject})", name, field)
        fields.append((name, computed(inputs, grouping * keeps, origin)))
    if keeps:
        number = step.computed_field(step.text("linenr_fieldname"), "its line in the group", control=grouping)
        return step.output([number] * step.is_on("add_linenr") + fields)
    return step.output(fields, *grouping, rows=Rows([(name, step.value(name)) for name in keys], step.main.rows))


def normaliser(step: KettleStep) -> Rows:
    sources: dict[str, list[str]] = {}
    for field in step.elements("fields/field"):
        sources.setdefault(text_of(field, "norm"), []).append(text_of(field, "name"))
    fields = step.constants([step.text("typefield")], "which field the row comes from")
    for name, inputs in sources.items():
        fields.append(
            (name, chosen(map(step.value, inputs), [], step.origin(EXPRESSION, f"each of {', '.join(inputs)}", name)))
        )
    turned = step.names("fields/field/name")
    return step.output(fields, step.condition_on("unpivot", turned), removed=turned)


def denormaliser(step: KettleStep) -> Rows:
    key, fields = step.text("key_field"), []
    for field in step.elements("fields/field"):
        source, wanted, name = (text_of(field, tag) for tag in ("field_name", "key_value", "target_name"))
        fields.append(step.computed_field(name, f"{source} where {key} is {wanted}", source, control=[step.value(key)]))
    grouping = step.condition_on("group-by", step.names("group/field/name"))
    return step.output(fields, grouping, removed=[key, *step.names("fields/field/field_name")])


def flattener(step: KettleStep) -> Rows:
    source = step.text("field_name")
    fields = [step.computed_field(name, f"{source} of one row", source) for name in step.names("fields/field/name")]
    return step.output(fields, removed=[source])


def split_to_rows(step: KettleStep) -> Rows:
    source = step.text("splitfield")
    fields = [step.computed_field(step.text("newfield"), f"each part of {source}", source)]
    return step.output(fields + step.constants(step.names("rownum_field")), step.condition_on("unnest", [source]))
