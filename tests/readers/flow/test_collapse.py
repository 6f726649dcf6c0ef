"""The rules that turn a flow graph into edges, on graphs built by hand."""

from provgraph.model.lineage import COPY, DATA, MASKED
from provgraph.model.names import Name
from provgraph.readers.flow.collapse import DatasetWrite, collapse
from provgraph.readers.flow.nodes import (
    PRESENT,
    Node,
    Origin,
    assumed,
    chosen,
    computed,
    condition,
    crossed,
    leaf,
    opaque,
    passed,
    rows_of,
)

ARROWS = {"data": "->", "column-control": "?>", "row-control": "#>"}
FILTER = Origin("filter", "a > 0", 4, "keep")


def name(dotted):
    dataset, _, column = dotted.partition(".")
    return Name("default", (dataset,), column or None)


def source(dotted):
    return leaf(name(dotted))


def rows(dataset):
    return rows_of(leaf(name(dataset), PRESENT))


def written(*conditions, flow_order=False, **columns):
    fields = [(name(f"t.{column}"), value) for column, value in columns.items()]
    return collapse([DatasetWrite(name("t"), fields, rows_of(*conditions))], flow_order=flow_order)


def arrows(lineage):
    """Leaves out the dataset-level data edges that stand beside the others."""

    def dotted(end):
        return ".".join(filter(None, (*end.dataset, end.column)))

    return {
        f"{dotted(edge.source)} {'~' * edge.opaque}{ARROWS[edge.kind]} {dotted(edge.target)}"
        + " (assumed)" * edge.assumed
        for edge in lineage.edges
        if edge.opaque or edge.kind != DATA or edge.source.column or edge.target.column
    }


def test_inputs_give_three_kinds_of_edge_with_their_effects():
    lineage = written(
        rows("s"),
        condition([computed([source("s.a")])], FILTER),
        pick=chosen([source("s.b")], [source("s.c")]),
        hash=computed([source("s.d")], effect=MASKED),
    )
    assert arrows(lineage) == {"s.a #> t", "s.b -> t.pick", "s.c ?> t.pick", "s.d -> t.hash"}
    assert {edge.source.column: edge.effect for edge in lineage.edges if edge.effect} == {"b": COPY, "d": MASKED}


def test_flow_order_lists_each_step_after_its_inputs_and_names_the_steps_passed():
    total = computed([passed(passed(source("s.a"), "sort"), "log")], origin=Origin("expression", "a * 2", 3, "calc"))
    doubled = computed([total], origin=Origin("expression", "total * 2", 5, "again"))
    first, second = written(x=doubled, flow_order=True).steps
    assert (first.scope, second.text, second.after) == ("calc, by way of sort, log", "total * 2", (0,))


def test_value_may_depend_on_itself():
    running = computed([source("s.a")], origin=Origin("expression", "v + a", 1))
    running.data.append(running)
    running.control.append(condition([running, source("s.b")], FILTER))
    lineage = written(v=running, flow_order=True)
    assert arrows(lineage) == {"s.a -> t.v", "s.a ?> t.v", "s.b ?> t.v"}
    assert all(position not in step.after for position, step in enumerate(lineage.steps))


def test_unknown_step_gives_only_edges_between_datasets():
    assert arrows(written(v=opaque([chosen([source("s.a")], [rows("u")])]))) == {"s ~-> t", "u #> t"}


def test_value_that_may_pass_an_unknown_step_is_not_a_copy():
    lineage = written(v=chosen([source("s.a"), opaque([source("s.a")])]))
    assert not any(edge.effect for edge in lineage.edges)


def test_one_certain_path_makes_an_edge_certain():
    lineage = written(x=chosen([assumed([source("s.a")]), source("s.a")]), y=assumed([source("s.b")]))
    assert arrows(lineage) == {"s.a -> t.x", "s.b -> t.y (assumed)"}


def test_source_of_rows_gets_an_edge_only_if_a_column_takes_nothing_from_it():
    assert arrows(written(rows("s"), x=source("s.a"))) == {"s.a -> t.x"}
    assert arrows(written(rows("s"), x=source("s.a"), y=Node())) == {"s.a -> t.x", "s #> t"}


def test_dataset_that_decides_one_column_keeps_its_edge_beside_those_to_others():
    lineage = written(x=chosen([source("s.a")], [rows("s")]), y=chosen([], [rows("s")]))
    assert arrows(lineage) == {"s.a -> t.x", "s ?> t.y"}


def test_crossed_dataset_gets_an_edge_unless_a_condition_names_it():
    product = crossed([source("s"), source("u")])
    lineage = written(product, condition([source("s.a")], FILTER), x=computed([source("s.b"), source("u.c")]))
    assert arrows(lineage) == {"s.b -> t.x", "u.c -> t.x", "s.a #> t", "u #> t"}
