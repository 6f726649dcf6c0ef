"""What dbt does around a model's SELECT: the keys of an incremental model, and the history of a snapshot."""

import re
from collections.abc import Sequence

from provgraph.model.lineage import COLUMN_CONTROL, DATA, ROW_CONTROL, Process, ProcessEdge, ProcessStep
from provgraph.model.names import Column, Name
from provgraph.readers.files.json import texts_at
from provgraph.readers.projects.dbt.nodes import DbtNode
from provgraph.readers.sql.dialects import Rules

CONFIG = "its configuration"  # the scope of steps that are not in the SQL
_WORD = re.compile(r"""'[^']*'|["`]([^"`]+)["`]|(\w+)\b(?!\s*[(.])""")
_KEYLESS = ("append", "insert_overwrite", "microbatch")


def materialized(
    process: Process, node: DbtNode, columns: Sequence[Column], rules: Rules
) -> tuple[Process, tuple[Column, ...]]:
    """The process with those added, and the columns that dbt adds."""
    table, key = process.targets[0], ", ".join(texts_at(node.fields, "config", "unique_key"))
    if node.kind != "snapshot":
        if node.materialized == "incremental" and key and node.text("config", "incremental_strategy") not in _KEYLESS:
            process = _with_step(process, "key", key, _named(key, columns), table, ROW_CONTROL)
        return process, ()

    stamp = node.text("config", "updated_at")
    checked = (
        ", ".join(texts_at(node.fields, "config", "check_cols")) if node.text("config", "strategy") == "check" else ""
    )
    changes = [one.key for one in columns] if checked == "all" else _named(checked or stamp, columns)
    process = _with_step(process, "key", key, _named(key, columns), table, ROW_CONTROL)
    process = _with_step(process, "changes", checked or stamp, changes, table, ROW_CONTROL)
    made = {"dbt_scd_id": f"{key}, {stamp}".strip(", ")}
    made |= dict.fromkeys(("dbt_updated_at", "dbt_valid_from", "dbt_valid_to"), stamp)
    if node.text("config", "hard_deletes") == "new_record":
        made["dbt_is_deleted"] = ""
    added = []
    for usual, text in made.items():
        column = rules.word(node.text("config", "snapshot_meta_column_names", usual) or usual)
        shown = f"hash({text})" if usual == "dbt_scd_id" else text
        process = _with_step(process, "expression", shown, _named(text, columns), table.child(column.key), DATA)
        added.append(column)
    return process, tuple(added)


def _named(expression: str, columns: Sequence[Column]) -> list[str]:
    words = {(quoted or bare).lower() for quoted, bare in _WORD.findall(expression)}
    return [column.key for column in columns if column.name.lower() in words]


def _with_step(process: Process, role: str, text: str, keys: Sequence[str], target: Name, kind: str) -> Process:
    """Whatever lies behind some of the model's columns also lies behind the target."""
    named = {target.child(key) for key in keys}
    behind = [link for link in process.links if link.target in named]
    if not behind:
        return process
    after = tuple(position for position, step in enumerate(process.steps) if named.intersection(step.writes))
    step = ProcessStep(role, text, max(one.line for one in process.steps), CONFIG, after=after, writes=(target,))
    links = {(*link[:3], link.source_field, link.target_field): link for link in process.links}
    for link in behind:
        own = COLUMN_CONTROL if kind == DATA and link.kind != DATA else kind
        added = ProcessEdge(
            link.source, target, own, (len(process.steps),), assumed=link.assumed, source_field=link.source_field
        )
        links.setdefault((link.source, target, own, link.source_field, ""), added)
    return process._replace(steps=(*process.steps, step), links=tuple(links.values()))
