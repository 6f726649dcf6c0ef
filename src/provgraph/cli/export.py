"""`export`: the space, a job, a trace or a query's triples in other formats."""

import sys
import warnings
from typing import Any

import click

from provgraph.api.analysis import SCOPES, read_query
from provgraph.api.lineage import CONTROL_KINDS, CONTROL_MODES, FLOWS
from provgraph.cli.common import command, namespace_option, opened, say
from provgraph.exports.formats import FORMATS
from provgraph.model.errors import UsageError

_PARTS = ("job", "lineage", "impact", "query", "query_file")
_OF_TRACES = ("control", "control_kind", "depth", "flow", "namespace")


@command()
@click.option("--format", type=click.Choice(FORMATS, case_sensitive=False), help="Default: by the ending of the path.")
@click.option("-o", "--output", metavar="PATH", help="A file, or a folder for records. Default: standard output.")
@click.option("--job", metavar="NAME", help="Only this job, or this flow's executions.")
@click.option("--lineage", metavar="NAME", help="Only where this object comes from.")
@click.option("--impact", metavar="NAME", help="Only what this object reaches.")
@click.option("--query", metavar="SPARQL", help="Only what this CONSTRUCT or DESCRIBE query gives.")
@click.option("--query-file", metavar="FILE", help="The same, for a query in a file.")
@click.option("--scope", type=click.Choice(SCOPES), help="all: with history (default, but not for catalogs).")
@click.option("--as-of", metavar="TIME", help="The lineage as it was then.")
@click.option("--certain", is_flag=True, default=None, help="The current lineage without its assumed edges.")
@click.option("--base", metavar="IRI", help="In RDF, start the objects' IRIs with this.")
@click.option(
    "--platform", "platforms", metavar="NAMESPACE=PLATFORM[,ENV]", multiple=True, help="For catalogs. * is all others."
)
@click.option("--control", type=click.Choice(CONTROL_MODES, case_sensitive=False), help="Of the trace. Default: none.")
@click.option("--control-kind", type=click.Choice(CONTROL_KINDS, case_sensitive=False), help="Of the trace.")
@click.option("--depth", type=click.IntRange(min=0), metavar="N", help="Of the trace.")
@click.option("--flow", type=click.Choice(FLOWS, case_sensitive=False), help="Of the trace. Default: data.")
@namespace_option
def export(format: str | None, output: str | None, **options: Any) -> None:
    """Write the space, a job or a trace as PROV, as RDF, or for another catalog.

    \b
    Example:
      provgraph export --format trig -o lineage.trig
      provgraph export --format datahub --platform default=postgres,PROD -o datahub.json
      provgraph export --lineage fact_revenue.amount_eur --control complete -o trace.ttl
    """
    given = {name: value for name, value in options.items() if value not in (None, ())}
    if sum(name in given for name in _PARTS) > 1:
        raise UsageError("Give only one of --job, --lineage, --impact, --query and --query-file.")
    if "query_file" in given:
        given["query"] = read_query(given.pop("query_file"))
    target = sys.stdout.buffer if output in (None, "-") else output
    of_trace = {name: given.pop(name) for name in _OF_TRACES if name in given}
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always", UserWarning)
        _export(target, format, given, of_trace)
    for warning in warned:
        say(str(warning.message))
    if output not in (None, "-"):
        say(f"Wrote {output}.")


def _export(target: Any, format: str | None, given: dict[str, Any], of_trace: dict[str, Any]) -> None:
    if direction := next((name for name in ("lineage", "impact") if name in given), None):
        if given.pop("scope", "current") != "current":
            raise UsageError("A trace holds the lineage of one moment, so its scope is current.")
        of_trace["certain"] = given.pop("certain", False)
        trace = getattr(opened(), direction)(given.pop(direction), as_of=given.pop("as_of", None), **of_trace)
        trace.export(target, format, **given)
    elif of_trace:
        raise UsageError(f"--{min(of_trace).replace('_', '-')} is for a trace. Add --lineage NAME or --impact NAME.")
    else:
        opened().export(target, format, **given)


COMMANDS = [export]
