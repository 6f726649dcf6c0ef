"""`demo`."""

from provgraph.cli.common import command, emit, format_option, global_option, invocation, open_space, say
from provgraph.exports.text import plain
from provgraph.exports.text.tree import as_tree
from provgraph.model.errors import StoreError

_ORIGIN = "dw.fact_revenue.amount_eur"
_MODES = {
    "none": "where the value comes from",
    "limited": "that, and the lookups and filters that touch the column itself",
    "complete": "everything that can change it, however far back",
}


@command()
@format_option("text", "json")
def demo(format: str) -> None:
    """Load a sample warehouse and show some traces.

    If the space already has other jobs and --space is not given, the sample goes into the space `demo`.

    \b
    Example:
      provgraph demo
    """
    space, other_space = open_space(), None
    try:
        if not global_option("space") and any(not job.name.startswith("demo/") for job in space.jobs()):
            space = open_space(other_space := "demo")
    except StoreError:
        pass  # there is no store yet; any other error is raised again below
    report = space.load_demo()
    traces = {mode: space.lineage(_ORIGIN, mode, namespace="demo") for mode in _MODES}
    if format == "json":
        emit(plain.as_json({mode: trace.to_dict() for mode, trace in traces.items()}))
        return
    call = invocation(other_space)
    emit(f"Loaded {len(report.files)} files: accounting feeds staging, which feeds the dimensional warehouse dw.\n")
    for mode, meaning in _MODES.items():
        emit(f"\n== Control {mode}: {meaning}\n$ {call} lineage {_ORIGIN} --control {mode}\n\n")
        emit(as_tree(traces[mode], call))
    emit(
        f"\nNow try:\n  {call} explain {_ORIGIN}\n  {call} impact accounting.customer.name --control complete\n"
        f"  {call} impact dim_date --control limited\n  {call} impact accounting.expense.gross\n"
    )
    if space.folder:
        say(f"The sample is in {space.folder}, in the space {space.name} and the namespace demo.")
