"""Reads step types and granularities from the flow and step JSON files of a MarkLogic Data Hub project."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from provgraph.model.errors import InputError, UsageError
from provgraph.model.pipeline_events import GRANULARITIES, STEP_TYPES
from provgraph.readers.files.text import decode

MAX_FILE_BYTES = 16 * 2**20
_LEVEL = "provenanceGranularityLevel"


@dataclass(frozen=True, slots=True)
class StepFile:
    name: str
    type: str | None = None
    granularity: str | None = None  # as the step itself sets it
    inherited: str | None = None  # as its step definition sets it; the flow's overrides this


@dataclass(frozen=True, slots=True)
class FlowFile:
    name: str | None = None
    granularity: str | None = None
    steps: Mapping[str, StepFile] = field(default_factory=dict)  # by name, and by number


def read_flow(path: Path) -> FlowFile:
    """Read a flow file, and the step files that it refers to."""
    flow = _object_in(path)
    listed = flow.get("steps")
    if isinstance(listed, list):
        listed = {str(number): step for number, step in enumerate(listed, 1)}
    if not isinstance(listed, dict):
        raise UsageError(f'{path}: this is not a flow, as it has no "steps".')
    project = path.absolute().parent.parent
    steps = {}
    for number, step in listed.items():
        if not isinstance(step, dict):
            raise UsageError(f"{path}: step {number} is not a JSON object.")
        steps[number] = (
            _referenced(step["stepId"], path, project) if _is_reference(step) else _step(step, path, project)
        )
    return FlowFile(_text(flow, "name", path), _level(flow, path), steps | {step.name: step for step in steps.values()})


def read_step(path: Path) -> StepFile:
    return _step(_object_in(path), path, path.absolute().parent.parent.parent)


def _is_reference(step: dict[str, Any]) -> bool:
    return isinstance(step.get("stepId"), str) and "stepDefinitionType" not in step


def _referenced(identifier: str, flow: Path, project: Path) -> StepFile:
    name, _, kind = identifier.rpartition("-")
    candidates = (
        project / "steps" / kind.lower() / f"{name}.step.json",
        flow.with_name(f"{Path(name).name}.step.json"),
    )
    path = next((candidate for candidate in candidates if candidate.is_file()), None)
    if path is None:
        raise UsageError(f'{flow}: the step "{identifier}" should be in {candidates[0]}, which is not there.')
    step = _step(_object_in(path), path, project)
    return StepFile(step.name or name, step.type or _step_type(kind, flow), step.granularity, step.inherited)


def _step(step: dict[str, Any], path: Path, project: Path) -> StepFile:
    written = _text(step, "stepDefinitionType", path) or _text(step, "type", path)
    kind = _step_type(written, path) if written else None
    name = _text(step, "stepDefinitionName", path)
    definition = project / "step-definitions" / str(kind) / str(name) / f"{name}.step.json"
    inherited = _level(_object_in(definition), definition) if name and definition.is_file() else None
    return StepFile(_text(step, "name", path) or "", kind, _level(step, path), inherited)


def _step_type(written: str, path: Path) -> str:
    if written.lower() not in STEP_TYPES:
        raise UsageError(f'{path}: "{written}" is not a step type. Use one of: {", ".join(STEP_TYPES)}.')
    return written.lower()


def _level(holder: dict[str, Any], path: Path) -> str | None:
    """Return the granularity that a flow, a step or a step definition sets."""
    options = holder.get("options")
    level = (_text(options, _LEVEL, path) if isinstance(options, dict) else None) or _text(holder, _LEVEL, path)
    if level and level.lower() not in GRANULARITIES:
        raise UsageError(f'{path}: {_LEVEL} is "{level}". Use one of: {", ".join(GRANULARITIES)}.')
    return level.lower() if level else None


def _text(holder: dict[str, Any], key: str, path: Path) -> str | None:
    """Return the text under a key, matching the key in any case."""
    value = holder[key] if key in holder else next((v for k, v in holder.items() if k.lower() == key.lower()), None)
    if value is not None and not isinstance(value, str):
        raise UsageError(f'{path}: "{key}" should be text, not {json.dumps(value)[:40]}.')
    return value.strip() if value else None


def _object_in(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"the file is larger than {MAX_FILE_BYTES // 2**20} MiB, which is the limit.")
        value = json.loads(decode(path.read_bytes()))
    except OSError as error:
        raise UsageError(f"{path}: the file cannot be read: {error.strerror}.") from None
    except InputError as error:
        raise UsageError(f"{path}:{error.line}: {error}") from None
    except json.JSONDecodeError as error:
        raise UsageError(f"{path}:{error.lineno}: this is not valid JSON: {error.msg}.") from None
    except RecursionError:
        raise UsageError(f"{path}: the JSON is nested too deeply.") from None
    if not isinstance(value, dict):
        raise UsageError(f"{path}:1: a JSON object was expected.")
    return value
