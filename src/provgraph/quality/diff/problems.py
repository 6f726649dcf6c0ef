"""Tells the problems that a database or dbt would also have from those that only say that something is not known.

Problems are classified by their wording, and a store may hold those of an earlier release. When a message is reworded,
keep matching its old wording here too.

The wording is used because a stored problem has no finer kind than its status.
"""

import re
from functools import lru_cache

from provgraph.model.lineage import Problem
from provgraph.model.migrations import GONE

# Each has the name of what is missing as its one group.
_MISSING = re.compile(
    "|".join(
        (
            r'"([^"]+)" is not (?:a column of|one of the columns of|a field of)',
            r'gives no column "([^"]+)"',
            r"\[([^\]]+)\] is no measure of the model",  # an earlier wording
            r"it needs (?:the measure |the metric |\w+__)?(\w+), which (?:no semantic model has|the project does not)",
            r"it depends on (\S+), which the project does not have",
            rf"([^.]+?)(?:\(\))? {GONE}:",
            r"the project has no model (\S+), so",
        )
    )
)
_MISTAKE = re.compile(
    r"(?:values|names) are given for|is (?:no|not a) table or alias of|would have two columns named"
    r"|there is no column \d|the sides of \w+ have|could be .*\. Qualify it|of the project is named .* too"
)


@lru_cache(maxsize=2**14)
def missing_name(problem: Problem) -> str | None:
    """Return the folded name of the column, model or measure that a problem says is not there."""
    match = _MISSING.search(problem.message)
    return match[match.lastindex or 0].casefold() if match else None


def unbound_function(problem: Problem) -> str | None:
    """Return the folded name of the trigger function of which a problem says that no trigger uses it."""
    match = re.match(r"no loaded CREATE TRIGGER uses (?:.*\.)?([^.]+), so the table", problem.message)
    return match[1].casefold() if match else None


def gist(problem: Problem) -> str:
    """Return the message without what a change elsewhere may reword: the schemas of tables, and suggestions."""
    return re.sub(r"(?:[\w<>-]+\.)+(?=\w)| (?:Did you mean|Check the name).*", "", problem.message).casefold()


def is_mistake(problem: Problem) -> bool:
    """Return whether a problem is a fault in the code, which would also fail when it runs."""
    return bool(missing_name(problem) or _MISTAKE.search(problem.message))


def is_about_yaml(problem: Problem) -> bool:
    """Return whether a problem is about a name in a dbt project's YAML files."""
    return bool(re.search("which (?:no semantic model has|the project does not have)", problem.message))


def is_unread(problem: Problem) -> bool:
    """Return whether some of the file's text gave no lineage."""
    return problem.status != "missing-metadata"


def asks_for_ddl(problem: Problem) -> bool:
    """Return whether the statement was read, and only the columns of its tables are not all known."""
    return not is_unread(problem) and not is_mistake(problem) and "DDL" in problem.message
