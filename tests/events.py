"""Small OpenLineage events."""

from provgraph.model.results import full_name

NAMESPACE = "postgres://db:5432"
# By default, a Kafka group takes 45 s over a member that joins late.
QUICK_REBALANCE = {"session.timeout.ms": "4000", "heartbeat.interval.ms": "200", "fetch.wait.max.ms": "50"}


def at(minute):
    return f"2024-05-01T{10 + minute // 60}:{minute % 60:02}:00Z"


def dataset(name, namespace=NAMESPACE, **facets):
    return {"namespace": namespace, "name": name, "facets": facets}


def event(kind, minute, flow="", *, run="r1", job="job", facets=None, run_facets=None, **sides):
    """`flow` is as in "a, b -> c". Without a run, it is a job event."""
    inputs, _, outputs = ([dataset(one) for one in side.replace(",", " ").split()] for side in flow.partition("->"))
    made = {"eventTime": at(minute), "producer": "test", "inputs": inputs, "outputs": outputs, **sides}
    made["job"] = {"namespace": "jobs", "name": job, "facets": facets or {}}
    return made | ({"eventType": kind, "run": {"runId": run, "facets": run_facets or {}}} if run else {})


def about(minute, name, namespace=NAMESPACE, **facets):
    return {"eventTime": at(minute), "producer": "test", "dataset": dataset(name, namespace, **facets)}


def field(name, *transformations, **more):
    """From "a.x" and some such as "INDIRECT/FILTER"."""
    table, _, column = name.rpartition(".")
    listed = [dict(zip(("type", "subtype"), one.split("/"), strict=False), **more) for one in transformations]
    return {"namespace": NAMESPACE, "name": table, "field": column, "transformations": listed}


def columns(**fields):
    return {
        "fields": {
            name: {"inputFields": [field(one) if isinstance(one, str) else one for one in sources]}
            for name, sources in fields.items()
        }
    }


def schema(*names):
    return {"fields": [{"name": name} for name in names]}


def symlinks(*names, namespace=NAMESPACE):
    return {"identifiers": [{"namespace": namespace, "name": name, "type": "TABLE"} for name in names]}


def change(kind, **more):
    return {"lifecycleStateChange": kind, **more}


def parent(job, run):
    return {"parent": {"job": {"namespace": "jobs", "name": job}, "run": {"runId": run}}}


STREAMING = {"jobType": {"processingType": "STREAMING"}}
DELETED = {"_deleted": True}


def shown(edges, *details):
    """Each edge as "a.x -> b.y kind", and then those of its details that it has."""
    return {
        " ".join(
            [
                full_name(edge.source_dataset, edge.source_column, False),
                "->",
                full_name(edge.target_dataset, edge.target_column, False),
                *([edge.kind] if edge.kind != "data" else []),
                *(name if value is True else value for name in details if (value := getattr(edge, name))),
            ]
        )
        for edge in edges
    }
