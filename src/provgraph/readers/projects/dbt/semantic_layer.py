"""Reads the lineage of what is built on models: semantic models, metrics, saved queries and exposures."""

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
from provgraph.readers.projects.dbt.compiler import QUERY_AS_VIEW, QUERY_VIEW, Compiler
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
    """Reads those nodes. It has a method for each kind, named as the kind."""

    def __init__(self, compiler: Compiler) -> None:
        self._compiler = compiler
        self._namespace = compiler.source.settings.namespace
        self._models = [node for node in compiler.nodes.values() if node.kind == "semantic_model"]
        self._metrics = {node.name for node in compiler.nodes.values() if node.kind == "metric"}
        measures = (measure for model in self._models for measure in objects_at(model.fields, "measures"))
        self._implied = {
            text_at(measure, "name") for measure in measures if measure.get("create_metric")
        } - self._metrics

    def _dataset(self, kind: NameKind, label: str, *columns: str) -> Dataset:
        name = Name.of(self._namespace, kind, f"dbt {self._compiler.job.settings['name']}", label)
        return Dataset(name, (label,), kind, columns=tuple(Column(column.lower(), column) for column in columns))

    def _element(self, model: DbtNode, *names: str) -> Dataset:
        """Return a semantic model's dataset with these columns.

        Its name has a prefix, as it is nearly always named after its table and would make that name ambiguous.
        """
        return self._dataset("model", f"semantic_{model.name}", *names)

    def semantic_model(self, node: DbtNode) -> Reading:
        """Read a semantic model, and the metrics that its measures create."""
        elements = {text_at(element, "name"): element for key in _SECTIONS for element in objects_at(node.fields, key)}
        output = self._element(node, *elements)
        output = annotated(output, {"": node.fields} | {name.lower(): element for name, element in elements.items()})
        items = [(_expression(element), line_of(element, node.line)) for element in elements.values()]
        implied = (
            self.metric(DbtNode("metric", element | {"type_params": {"measure": name}}))
            for name, element in elements.items()
            if name in self._implied
        )
        reading = merged([self._read_expressions(node, "dbt semantic model", output, items), *implied])
        return with_problems(reading, list(_missing_times(node)))

    def _read_expressions(
        self, node: DbtNode, operation: str, output: Dataset, items: list[tuple[str, int]]
    ) -> Reading:
        """Read a dataset whose columns are these SQL expressions over the node's model."""
        table = next(
            (parent for key in node.parents if (parent := self._compiler.nodes.get(key)) and parent.has_table), None
        )
        if table is None or not items:
            problems = [] if table else [Problem(node.line, f"{node.name} names no model that has a table.")]
            return with_problems(Reading("success", datasets=(output,)), problems)
        parts = [all_at(f"{',' if n else 'SELECT'} {text}\nAS pg_{n}\n", line) for n, (text, line) in enumerate(items)]
        sql = joined([*parts, all_at(f"FROM {table.text('relation_name')}", node.line)])
        reading = self._compiler.read(sql, QUERY_AS_VIEW)
        view = self._compiler.relations.table(QUERY_VIEW).name
        names = {view.child(f"pg_{n}"): output.name.child(column.key) for n, column in enumerate(output.columns)} | {
            view: output.name
        }
        labels = {f"pg_{n}": column.name for n, column in enumerate(output.columns)}
        processes = tuple(
            process._replace(
                operation=operation,
                line=node.line,
                routine=node.name,
                targets=(output.name,),
                steps=tuple(
                    step._replace(
                        name=labels.get(step.name.lower(), step.name), writes=tuple(names[w] for w in step.writes)
                    )
                    for step in process.steps
                ),
                edges=tuple(edge._replace(target=names[edge.target], flows=None) for edge in process.edges),
            )
            for process in reading.processes
        )
        datasets = (output, *(dataset for dataset in reading.datasets if dataset.name != view))
        definitions = tuple(definition for definition in reading.definitions if definition.dataset != view)
        status = reading.status if reading.usable else "partial"
        return replace(
            reading, status=status, datasets=datasets, definitions=definitions, processes=processes, statements=()
        )

    def metric(self, node: DbtNode) -> Reading:
        """Read a metric. All metrics are columns of one dataset, so a filter controls only its own metric's column."""
        output = annotated(self._dataset("model", "metrics", node.name), {node.name.lower(): node.fields})
        method = node.text("calculation_method") or (node.text("sql") and node.text("type"))
        if method and method not in ("derived", "expression"):  # before dbt 1.6, a metric was read from a model
            value = _AGGREGATES.get(method, "{}").format(node.text("expression") or node.text("sql"))
            filters = [
                f"{text_at(condition, 'field')} {text_at(condition, 'operator')} {condition.get('value')}"
                for condition in objects_at(node.fields, "filters")
            ]
            value = f"CASE WHEN {' AND '.join(filters)} THEN {value} END" if filters else value
            return self._read_expressions(node, "dbt metric", output, [(value, node.line)])
        problems: list[str] = []
        inputs = list(self._metric_inputs(node, problems))
        return _reading(node, output, output.name.child(node.name.lower()), inputs, problems)

    def _metric_inputs(self, node: DbtNode, problems: list[str]) -> Iterator[_Input]:
        """Yield the measures and metrics that a metric is computed from, and the elements that control it."""
        parameters = node.fields | object_at(node.fields, "type_params")
        parameters |= object_at(parameters, "conversion_type_params") | object_at(parameters, "cumulative_type_params")
        measures = _inputs_at(parameters, "measure", "base_measure", "conversion_measure")
        metrics = _inputs_at(parameters, "numerator", "denominator", "input_metric", "input_metrics", "base_metric")
        metrics += _inputs_at(parameters, "conversion_metric", "metric") + _inputs_at(
            object_at(node.fields, "type_params"), "metrics"
        )
        metrics += [{"name": name} for name in re.findall(r"""metric\(\s*['"](\w+)""", node.text("expression"))]
        text = text_at(parameters, "expr") or " / ".join(text_at(entry, "name") for entry in [*measures, *metrics])
        measure_models = []
        for name in (text_at(measure, "name") for measure in measures):
            candidates = [model for model in self._models if _entry(model, "measures", name)]
            problems += [] if candidates else [f"it needs the measure {name}, which no semantic model has."]
            measure_models += candidates[:1]
            yield from (_Input(self._element(model, name), DATA, text) for model in candidates[:1])
        for metric in metrics:
            yield from self._metric(text_at(metric, "name"), DATA, text, problems)
        for entry in (node.fields, *measures, *metrics):
            for condition in _conditions(entry.get("filter")):
                yield from self._elements_in(condition, COLUMN_CONTROL, measure_models, problems)
        if entity := text_at(parameters, "entity"):
            yield from self._elements_in(f"Entity('{entity}')", COLUMN_CONTROL, measure_models, problems)
        if node.text("type") in ("cumulative", "conversion"):
            yield from self._elements_in("TimeDimension('metric_time')", COLUMN_CONTROL, measure_models, problems)

    def _metric(self, name: str, kind: str, text: str, problems: list[str]) -> Iterator[_Input]:
        if name in self._metrics or name in self._implied:
            yield _Input(self._dataset("model", "metrics", name), kind, text)
        else:
            problems.append(f"it needs the metric {name}, which the project does not have.")

    def _elements_in(
        self, text: str, kind: str, measure_models: list[DbtNode], problems: list[str]
    ) -> Iterator[_Input]:
        """Yield the elements that a filter or a grouping names.

        `Dimension('order__status')` is the dimension `status` of the semantic model whose key is `order`.
        """
        shown = " ".join(text.split())
        for function, path in _ELEMENT.findall(text):
            if function == "Metric":
                yield from self._metric(path, kind, shown, problems)
                continue
            *entities, name = re.sub(r"__(?:hour|day|week|month|quarter|year)$", "", path).split("__")
            if name == "metric_time":
                times = ((model, model.text("defaults", "agg_time_dimension")) for model in measure_models)
                yield from (_Input(self._element(model, time), kind, shown) for model, time in times if time)
                continue
            section = "entities" if function == "Entity" else "dimensions"
            candidates = [model for model in self._models if _entry(model, section, name)]
            key = entities[-1] if entities else name
            keyed = [model for model in candidates if _has_key(model, key)]
            if (
                best := ([] if entities else [candidate for candidate in candidates if candidate in measure_models])
                or keyed
                or candidates
            ):
                yield _Input(self._element(best[0], name), kind, shown)
            else:
                problems.append(f"it needs {path}, which no semantic model has.")

    def saved_query(self, node: DbtNode) -> Reading:
        problems: list[str] = []
        query = object_at(node.fields, "query_params")
        inputs = [metric for name in texts_at(query, "metrics") for metric in self._metric(name, DATA, name, problems)]
        inputs += (
            element for text in texts_at(query, "group_by") for element in self._elements_in(text, DATA, [], problems)
        )
        rows = [*_conditions(query.get("where")), *texts_at(query, "group_by")]
        return self._report(
            node,
            inputs + [element for text in rows for element in self._elements_in(text, ROW_CONTROL, [], problems)],
            problems,
        )

    def exposure(self, node: DbtNode) -> Reading:
        """Read an exposure. Edges from models are opaque, as dbt does not say which of their columns it shows."""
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
        """Read a saved query or an exposure as a report.

        It has no columns, as they would make metrics' names ambiguous.
        """
        text = "\n\n".join(filter(None, (node.text(field).strip() for field in ("label", "description", "url"))))
        output = annotated(self._dataset("report", node.name), {"": node.fields | {"description": text}})
        return _reading(node, output, output.name, inputs, problems)


def _missing_times(model: DbtNode) -> Iterator[Problem]:
    """Yield a problem for each `agg_time_dimension` that is not a dimension of the semantic model."""
    names = {text_at(dimension, "name").lower() for dimension in objects_at(model.fields, "dimensions")}
    for entry in (object_at(model.fields, "defaults"), *objects_at(model.fields, "measures")):
        if (time := text_at(entry, "agg_time_dimension")) and time.lower() not in names:
            message = f'"{time}" is not a field of the semantic model {model.name}, but agg_time_dimension names it.'
            yield Problem(line_of(entry, model.line), message, status="missing-metadata")


def _reading(node: DbtNode, output: Dataset, target: Name, inputs: list[_Input], problems: list[str]) -> Reading:
    """Return a reading with an edge from each input to the target."""
    steps: dict[ProcessStep, int] = {}
    edges: dict[tuple[Name, Name, str], ProcessEdge] = {}
    for dataset, kind, text in inputs:
        source = dataset.name.child(dataset.columns[0].key) if dataset.columns else dataset.name
        step = ProcessStep(
            "expression" if kind == DATA else "filter", text, node.line, reads=(source,), writes=(target,)
        )
        position = steps.setdefault(step, len(steps))
        edges.setdefault(
            (source, target, kind), ProcessEdge(source, target, kind, (position,), opaque=not dataset.columns)
        )
        if kind == DATA and dataset.name != output.name:
            edges.setdefault((dataset.name, output.name, DATA), ProcessEdge(dataset.name, output.name, DATA))
    operation = f"dbt {node.kind.replace('_', ' ')}"
    process = Process(operation, node.line, (output.name,), tuple(steps), tuple(edges.values()), routine=node.name)
    named = (Reading("success", datasets=(source.dataset,)) for source in inputs)
    reading = merged([Reading("success", datasets=(output,), processes=(process,) if edges else ()), *named])
    return with_problems(
        reading, [Problem(node.line, f"{node.name}: {problem}", status="missing-metadata") for problem in problems]
    )


def _expression(element: Object) -> str:
    """Return the SQL of an entity, a dimension or a measure."""
    value = element.get("expr")
    text = text_at(element, "name") if value is None else str(value)
    if "agg" in element and re.fullmatch(r"[\d.]+|\*", text):
        return "COUNT(*)"
    return _AGGREGATES.get(text_at(element, "agg").lower(), "MAX({})" if "agg" in element else "{}").format(text)


def _entry(model: DbtNode, section: str, name: str) -> Object | None:
    return next((entry for entry in objects_at(model.fields, section) if text_at(entry, "name") == name), None)


def _has_key(model: DbtNode, entity: str) -> bool:
    kind = text_at(_entry(model, "entities", entity), "type").lower()
    return model.text("primary_entity") == entity or kind in ("primary", "unique", "natural")


def _inputs_at(entry: Object, *keys: str) -> list[Object]:
    """Return the inputs under these keys as objects. Each may be written as a name, or as an object with a name."""
    values = (value for key in keys for value in (entry[key] if isinstance(entry.get(key), list) else [entry.get(key)]))
    return [{"name": value} if isinstance(value, str) else value for value in values if isinstance(value, str | dict)]


def _conditions(value: object) -> list[str]:
    """Return a filter's conditions. In YAML it is a string or a list, and a manifest wraps each in an object."""
    filters = member(value, "where_filters") or value
    items = filters if isinstance(filters, list) else [filters]
    return [text for item in items if (text := item if isinstance(item, str) else text_at(item, "where_sql_template"))]
