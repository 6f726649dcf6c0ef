"""The lineage of what is built on models: semantic models, metrics, saved queries and exposures."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from provgraph.model.lineage import (
    COLUMN_CONTROL,
    DATA,
    ROW_CONTROL,
    Problem,
    Process,
    ProcessEdge,
    ProcessStep,
    Reading,
)
from provgraph.model.names import Column, Dataset, Name, NameKind
from provgraph.readers.files.json import Object, member, object_at, objects_at, text_at, texts_at
from provgraph.readers.merge_readings import merged, with_problems
from provgraph.readers.projects.dbt.compiler import Compiler
from provgraph.readers.projects.dbt.nodes import DbtNode, line_of
from provgraph.readers.projects.dbt.relations import annotated
from provgraph.readers.sql.preprocess.lines import all_at, joined

_SECTIONS = ("entities", "dimensions", "measures")
_ELEMENT = re.compile(r"""\b(Dimension|TimeDimension|Entity|Metric)\(\s*['"](\w+)['"]""")
_AGGREGATES = {"sum": "SUM({})", "min": "MIN({})", "max": "MAX({})", "average": "AVG({})", "count": "COUNT({})"}
_AGGREGATES |= {"count_distinct": "COUNT(DISTINCT {})", "sum_boolean": "SUM({})", "median": "MEDIAN({})"}


class _Input(NamedTuple):
    dataset: Dataset  # with the one column that is read, or with none
    kind: str
    text: str


class SemanticLayer:
    def __init__(self, compiler: Compiler) -> None:
        self._compiler = compiler
        self._namespace = compiler.source.settings.namespace
        self._models = [node for node in compiler.nodes.values() if node.kind == "semantic_model"]
        self._metrics = {node.name for node in compiler.nodes.values() if node.kind == "metric"}
        measures = (measure for model in self._models for measure in objects_at(model.fields, "measures"))
        self._implied = {text_at(one, "name") for one in measures if one.get("create_metric")} - self._metrics

    def _dataset(self, kind: NameKind, label: str, *columns: str) -> Dataset:
        name = Name.of(self._namespace, kind, f"dbt {self._compiler.job.settings['name']}", label)
        return Dataset(name, (label,), kind, columns=tuple(Column(one.lower(), one) for one in columns))

    def _element(self, model: DbtNode, *names: str) -> Dataset:
        """A semantic model nearly always has its table's name, and must not make that name ambiguous."""
        return self._dataset("model", f"semantic_{model.name}", *names)

    def semantic_model(self, node: DbtNode) -> Reading:
        elements = {text_at(one, "name"): one for key in _SECTIONS for one in objects_at(node.fields, key)}
        own = self._element(node, *elements)
        own = annotated(own, {"": node.fields} | {name.lower(): one for name, one in elements.items()})
        items = [(_expression(one), line_of(one, node.line)) for one in elements.values()]
        implied = (
            self.metric(DbtNode("metric", one | {"type_params": {"measure": name}}))
            for name, one in elements.items()
            if name in self._implied
        )
        reading = merged([self._selected(node, "dbt semantic model", own, items), *implied])
        return with_problems(reading, list(_missing_times(node)))

    def _selected(self, node: DbtNode, operation: str, own: Dataset, items: list[tuple[str, int]]) -> Reading:
        """The dataset's columns are these expressions over the node's model. The SQL reader says what each reads."""
        table = next((one for key in node.parents if (one := self._compiler.nodes.get(key)) and one.has_table), None)
        if table is None or not items:
            problems = [] if table else [Problem(node.line, f"{node.name} names no model that has a table.")]
            return with_problems(Reading("success", datasets=(own,)), problems)
        parts = [all_at(f"{',' if n else 'SELECT'} {text}\nAS pg_{n}\n", line) for n, (text, line) in enumerate(items)]
        sql = joined([*parts, all_at(f"FROM {table.text('relation_name')}", node.line)])
        reading = self._compiler.read(sql, "CREATE VIEW pg_query AS ")
        view = self._compiler.relations.table("pg_query").name
        names = {view.child(f"pg_{n}"): own.name.child(one.key) for n, one in enumerate(own.columns)} | {view: own.name}
        labels = {f"pg_{n}": one.name for n, one in enumerate(own.columns)}
        processes = tuple(
            process._replace(
                operation=operation,
                line=node.line,
                routine=node.name,
                targets=(own.name,),
                steps=tuple(
                    step._replace(
                        name=labels.get(step.name.lower(), step.name), writes=tuple(names[w] for w in step.writes)
                    )
                    for step in process.steps
                ),
                links=tuple(link._replace(target=names[link.target], flows=None) for link in process.links),
            )
            for process in reading.processes
        )
        datasets = (own, *(one for one in reading.datasets if one.name != view))
        definitions = tuple(one for one in reading.definitions if one.dataset != view)
        status = reading.status if reading.usable else "partial"
        return replace(
            reading, status=status, datasets=datasets, definitions=definitions, processes=processes, statements=()
        )

    def metric(self, node: DbtNode) -> Reading:
        """All metrics are columns of one dataset, so a filter controls only its own metric's column."""
        own = annotated(self._dataset("model", "metrics", node.name), {node.name.lower(): node.fields})
        method = node.text("calculation_method") or (node.text("sql") and node.text("type"))
        if method and method not in ("derived", "expression"):  # before dbt 1.6, a metric was read from a model
            value = _AGGREGATES.get(method, "{}").format(node.text("expression") or node.text("sql"))
            filters = [
                f"{text_at(one, 'field')} {text_at(one, 'operator')} {one.get('value')}"
                for one in objects_at(node.fields, "filters")
            ]
            value = f"CASE WHEN {' AND '.join(filters)} THEN {value} END" if filters else value
            return self._selected(node, "dbt metric", own, [(value, node.line)])
        problems: list[str] = []
        inputs = list(self._metric_inputs(node, problems))
        return _reading(node, own, own.name.child(node.name.lower()), inputs, problems)

    def _metric_inputs(self, node: DbtNode, problems: list[str]) -> Iterator[_Input]:
        parameters = node.fields | object_at(node.fields, "type_params")
        parameters |= object_at(parameters, "conversion_type_params") | object_at(parameters, "cumulative_type_params")
        measures = _listed(parameters, "measure", "base_measure", "conversion_measure")
        metrics = _listed(parameters, "numerator", "denominator", "input_metric", "input_metrics", "base_metric")
        metrics += _listed(parameters, "conversion_metric", "metric") + _listed(
            object_at(node.fields, "type_params"), "metrics"
        )
        metrics += [{"name": name} for name in re.findall(r"""metric\(\s*['"](\w+)""", node.text("expression"))]
        text = text_at(parameters, "expr") or " / ".join(text_at(one, "name") for one in [*measures, *metrics])
        homes = []
        for name in (text_at(one, "name") for one in measures):
            holders = [model for model in self._models if _entry(model, "measures", name)]
            problems += [] if holders else [f"it needs the measure {name}, which no semantic model has."]
            homes += holders[:1]
            yield from (_Input(self._element(model, name), DATA, text) for model in holders[:1])
        for one in metrics:
            yield from self._metric(text_at(one, "name"), DATA, text, problems)
        for holder in (node.fields, *measures, *metrics):
            for condition in _conditions(holder.get("filter")):
                yield from self._named_in(condition, COLUMN_CONTROL, homes, problems)
        if entity := text_at(parameters, "entity"):
            yield from self._named_in(f"Entity('{entity}')", COLUMN_CONTROL, homes, problems)
        if node.text("type") in ("cumulative", "conversion"):
            yield from self._named_in("TimeDimension('metric_time')", COLUMN_CONTROL, homes, problems)

    def _metric(self, name: str, kind: str, text: str, problems: list[str]) -> Iterator[_Input]:
        if name in self._metrics or name in self._implied:
            yield _Input(self._dataset("model", "metrics", name), kind, text)
        else:
            problems.append(f"it needs the metric {name}, which the project does not have.")

    def _named_in(self, text: str, kind: str, homes: list[DbtNode], problems: list[str]) -> Iterator[_Input]:
        """`Dimension('order__status')` is the dimension `status` of the semantic model whose key is `order`."""
        shown = " ".join(text.split())
        for function, path in _ELEMENT.findall(text):
            if function == "Metric":
                yield from self._metric(path, kind, shown, problems)
                continue
            *entities, name = re.sub(r"__(?:hour|day|week|month|quarter|year)$", "", path).split("__")
            if name == "metric_time":
                times = ((model, model.text("defaults", "agg_time_dimension")) for model in homes)
                yield from (_Input(self._element(model, time), kind, shown) for model, time in times if time)
                continue
            section = "entities" if function == "Entity" else "dimensions"
            holders = [model for model in self._models if _entry(model, section, name)]
            key = entities[-1] if entities else name
            keyed = [model for model in holders if _has_key(model, key)]
            if found := ([] if entities else [one for one in holders if one in homes]) or keyed or holders:
                yield _Input(self._element(found[0], name), kind, shown)
            else:
                problems.append(f"it needs {path}, which no semantic model has.")

    def saved_query(self, node: DbtNode) -> Reading:
        problems: list[str] = []
        query = object_at(node.fields, "query_params")
        inputs = [one for name in texts_at(query, "metrics") for one in self._metric(name, DATA, name, problems)]
        inputs += (one for text in texts_at(query, "group_by") for one in self._named_in(text, DATA, [], problems))
        rows = [*_conditions(query.get("where")), *texts_at(query, "group_by")]
        return self._report(
            node, inputs + [one for text in rows for one in self._named_in(text, ROW_CONTROL, [], problems)], problems
        )

    def exposure(self, node: DbtNode) -> Reading:
        """It shows each of its metrics. dbt does not say which columns of a model it shows."""
        problems: list[str] = []
        inputs: list[_Input] = []
        pending = node.parents
        for key in pending:
            parent = self._compiler.nodes.get(key)
            if parent is None or parent.fields.get("missing"):
                problems.append(f"it depends on {parent.name if parent else key}, which the project does not have.")
            elif parent.kind == "metric":
                inputs += self._metric(parent.name, DATA, parent.name, problems)
            elif parent.has_table:
                inputs.append(_Input(self._compiler.relations.dataset(parent), DATA, f"depends on {parent.name}"))
            else:
                pending += (inner for inner in parent.parents if inner not in pending)
        return self._report(node, inputs, problems)

    def _report(self, node: DbtNode, inputs: list[_Input], problems: list[str]) -> Reading:
        """It has no columns of its own, as those would make the name of each metric ambiguous."""
        text = "\n\n".join(filter(None, (node.text(field).strip() for field in ("label", "description", "url"))))
        own = annotated(self._dataset("report", node.name), {"": node.fields | {"description": text}})
        return _reading(node, own, own.name, inputs, problems)


def _missing_times(model: DbtNode) -> Iterator[Problem]:
    names = {text_at(one, "name").lower() for one in objects_at(model.fields, "dimensions")}
    for holder in (object_at(model.fields, "defaults"), *objects_at(model.fields, "measures")):
        if (time := text_at(holder, "agg_time_dimension")) and time.lower() not in names:
            message = f'"{time}" is not a field of the semantic model {model.name}, but agg_time_dimension names it.'
            yield Problem(line_of(holder, model.line), message, status="missing-metadata")


def _reading(node: DbtNode, own: Dataset, target: Name, inputs: list[_Input], problems: list[str]) -> Reading:
    steps: dict[ProcessStep, int] = {}
    links: dict[tuple[Name, Name, str], ProcessEdge] = {}
    for dataset, kind, text in inputs:
        source = dataset.name.child(dataset.columns[0].key) if dataset.columns else dataset.name
        step = ProcessStep(
            "expression" if kind == DATA else "filter", text, node.line, reads=(source,), writes=(target,)
        )
        position = steps.setdefault(step, len(steps))
        links.setdefault(
            (source, target, kind), ProcessEdge(source, target, kind, (position,), opaque=not dataset.columns)
        )
        if kind == DATA and dataset.name != own.name:
            links.setdefault((dataset.name, own.name, DATA), ProcessEdge(dataset.name, own.name, DATA))
    operation = f"dbt {node.kind.replace('_', ' ')}"
    process = Process(operation, node.line, (own.name,), tuple(steps), tuple(links.values()), routine=node.name)
    named = (Reading("success", datasets=(one.dataset,)) for one in inputs)
    reading = merged([Reading("success", datasets=(own,), processes=(process,) if links else ()), *named])
    return with_problems(
        reading, [Problem(node.line, f"{node.name}: {one}", status="missing-metadata") for one in problems]
    )


def _expression(element: Object) -> str:
    value = element.get("expr")
    text = text_at(element, "name") if value is None else str(value)
    if "agg" in element and re.fullmatch(r"[\d.]+|\*", text):
        return "COUNT(*)"
    return _AGGREGATES.get(text_at(element, "agg").lower(), "MAX({})" if "agg" in element else "{}").format(text)


def _entry(model: DbtNode, section: str, name: str) -> Object | None:
    return next((one for one in objects_at(model.fields, section) if text_at(one, "name") == name), None)


def _has_key(model: DbtNode, entity: str) -> bool:
    kind = text_at(_entry(model, "entities", entity), "type").lower()
    return model.text("primary_entity") == entity or kind in ("primary", "unique", "natural")


def _listed(holder: Object, *keys: str) -> list[Object]:
    """An input is a name, or an object with a name."""
    values = (one for key in keys for one in (holder[key] if isinstance(holder.get(key), list) else [holder.get(key)]))
    return [{"name": one} if isinstance(one, str) else one for one in values if isinstance(one, str | dict)]


def _conditions(value: object) -> list[str]:
    """In YAML a filter is a text or a list of them. A manifest wraps each."""
    filters = member(value, "where_filters") or value
    items = filters if isinstance(filters, list) else [filters]
    return [text for one in items if (text := one if isinstance(one, str) else text_at(one, "where_sql_template"))]
