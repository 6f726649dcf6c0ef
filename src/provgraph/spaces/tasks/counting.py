"""How many objects a harvest holds."""

from collections import Counter

from provgraph.model.names import Name
from provgraph.model.revisions import RETIRED
from provgraph.model.shapes import HARVESTED
from provgraph.model.tasks import Task
from provgraph.spaces.planning import Plan
from provgraph.spaces.tasks.choosing import jobs_of


def harvest_counts(task: Task, plan: Plan) -> dict[str, int]:
    """Of all the task's files, whether this run has read them or not."""
    jobs = {
        *jobs_of(task.name, plan.stored),
        *(job for job, one in plan.outcomes.items() if one.input.task == task.name),
    }
    retired = {job for job, one in plan.outcomes.items() if one.reading.status == RETIRED}
    types: dict[Name, str] = {}
    routines, comments = [], 0
    for definition in (one for job in sorted(jobs) for one in plan.catalog.definitions(job)):
        if definition.action == HARVESTED:
            facts = {fact.key: fact.name for fact in definition.columns}
            comments += int(facts["comments"])
            if facts["type"] in ("table", "view"):
                types[definition.dataset] = facts["type"]
        elif definition.dataset.dataset[:3] == ("", "routine", "signature"):
            routines += [definition.dataset.dataset[3:]] * len(definition.columns)  # a column for each overload
    counts = Counter(types.values())
    return {
        "schemas": len({key[:-1] for key in (*(name.dataset for name in types), *routines)}),
        "tables": counts["table"],
        "views": counts["view"],
        "columns": sum(len(plan.catalog.shape(name, "").columns) for name in types),
        "routines": sum("/routines/" in job for job in jobs - retired) if task.is_live else len(routines),
        "comments": comments,
    }
