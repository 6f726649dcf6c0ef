"""How many objects a harvest holds."""

from collections import Counter

from provgraph.ingest.plan import Plan
from provgraph.ingest.tasks.select_files import jobs_of
from provgraph.model.lineage import RETIRED
from provgraph.model.names import Name
from provgraph.model.schemas import HARVESTED
from provgraph.model.tasks import Task


def harvest_counts(task: Task, plan: Plan) -> dict[str, int]:
    """Of all the task's files, whether this run has read them or not."""
    read = {job: one.reading.status for job, one in plan.outcomes.items() if one.input.task == task.name}
    jobs = sorted(job for job in {*jobs_of(task.name, plan.stored), *read} if read.get(job) != RETIRED)
    types: dict[Name, str] = {}
    routines, comments = [], 0
    for definition in (one for job in jobs for one in plan.catalog.definitions(job)):
        if definition.action == HARVESTED:
            facts = {fact.key: fact.name for fact in definition.columns}
            comments += int(facts["comments"])
            if facts["type"] in ("table", "view"):
                types[definition.dataset] = facts["type"]
        elif definition.dataset.dataset[:3] == ("", "routine", "signature"):
            routines += [definition.dataset.dataset[3:]] * len(definition.columns)  # a column for each overload
    if task.is_live:  # its paths tell, even of what could not be parsed
        objects = {tuple(job.rpartition(".")[0].split("/")[1:]) for job in jobs}
        schemas, kinds = len({schema for schema, *_ in objects}), Counter(kind for _, kind, *_ in objects)
    else:
        schemas = len({key[:-1] for key in (*(name.dataset for name in types), *routines)})
        kinds = Counter([*(f"{kind}s" for kind in types.values()), *("routines" for _ in routines)])
    return {
        "schemas": schemas,
        "tables": kinds["tables"],
        "views": kinds["views"],
        "columns": sum(len(plan.catalog.shape(name, "").columns) for name in types),
        "routines": kinds["routines"],
        "comments": comments,
    }
