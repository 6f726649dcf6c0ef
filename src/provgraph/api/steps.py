"""One step of a running pipeline."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from threading import Lock
from typing import NoReturn

from provgraph.ingest import document_checks
from provgraph.ingest.document_checks import Address, Origins
from provgraph.ingest.recorder import Recorder
from provgraph.model.errors import UsageError
from provgraph.model.pipeline_events import Ending, Execution, Match, Property, Removal, StepRun, Write
from provgraph.model.secrets import masked_text
from provgraph.records.events import timestamp
from provgraph.records.terms import mint

MAX_ERRORS_KEPT = 100
MAX_ERROR_LENGTH = 2000
_MERGES = ("merging", "mastering")
_MATCHES = ("matching", "mastering")
_COUNTS = ("written", "deleted", "archived", "matched", "error")
_SUMMARY = ("merge", "mergedSource", "unmerged", "archived", "deleted", "matched")


def error_text(error: BaseException | str) -> str:
    text = error if isinstance(error, str) else f"{type(error).__name__}: {error}".removesuffix(": ")
    return document_checks.storable(masked_text(text[: 2 * MAX_ERROR_LENGTH])[:MAX_ERROR_LENGTH])


class Step:
    """Made by `job.step`. Threads may share it."""

    def __init__(self, recorder: Recorder, execution: Execution, run: StepRun, namespace: str, source_namespace: str):
        self.name, self.type, self.granularity = run.name, run.type, run.granularity
        self._recorder = recorder
        self._execution = execution
        self._run = run
        self._namespace = namespace
        self._source_namespace = source_namespace
        self._lock = Lock()
        self._pid: int | None = os.getpid()  # None once it has ended
        self._counts: Counter[str] = Counter()
        self._errors: list[str] = []

    def __reduce__(self) -> NoReturn:
        raise UsageError("A step cannot be sent to another process. Open the space there, with a job of its own.")

    def record(
        self,
        uri: Address,
        sources: Address | Iterable[Address] | None = None,
        properties: Mapping[str, Origins] | None = None,
        *,
        rules: Mapping[str, str] | None = None,
        values: Mapping[str, object] | None = None,
        attributes: Mapping[str, Mapping[str, object]] | None = None,
    ) -> None:
        """Record a new version of a document, derived from the current versions of its sources.

        An ingestion step's sources are files. In a merging or mastering step, two or more sources make a merge.
        The rest go by property name, and are kept at `fine` only: `properties` gives the path in the source, or
        `{source URI: path}`; `rules` what chose the winner of a merge; `values` the data itself; and `attributes`,
        in custom steps, anything else.
        """
        if attributes and self.type != "custom":
            raise UsageError(f"Only custom steps take attributes of their own, and {self.name} is a {self.type} step.")
        if rules and self.type not in (*_MERGES, "custom"):
            raise UsageError(f"Rules say which source won a merge, and {self.name} is a {self.type} step.")
        if self.granularity == "off" and self.type not in _MERGES:
            self._count("written")
            return
        version = document_checks.document(uri, self._namespace)
        inputs = document_checks.documents(sources, self._source_namespace, file=self.type == "ingestion")
        described: tuple[Property, ...] = ()
        if properties or rules or values or attributes:  # checked at `coarse` too, so that `fine` brings no surprise
            described = document_checks.properties(
                inputs, properties or {}, rules or {}, values or {}, attributes or {}
            )
        merged = self.type in _MERGES and len(inputs) > 1
        self._count("written", "merge" if merged else "unmerged", sources=len(inputs) * merged)
        if merged or self.granularity != "off":
            run = None if self.granularity == "off" else self._run
            kept = described if self.granularity == "fine" else ()
            self._recorder.add(Write(self._execution, run, timestamp(), version, inputs, merged, kept))

    def delete(self, uri: Address, *, archive: bool = False) -> None:
        """Record that a document was deleted, or archived. Its lineage stays."""
        version = document_checks.document(uri, self._namespace)
        number = self._count("archived" if archive else "deleted")
        if self.granularity != "off":
            identifier = mint("z", self._run.id, archive, number)
            self._recorder.add(Removal(self._execution, self._run, timestamp(), identifier, version, bool(archive)))

    def match(
        self,
        first: Address,
        second: Address,
        *,
        score: float | None = None,
        rules: Mapping[str, float] | Iterable[str] | str = (),
        action: str | None = None,
    ) -> None:
        """Record that two documents match: by which rules, each with its score if given, and what is to be done.

        Below `fine` the pair is only counted.
        """
        if self.type not in _MATCHES:
            raise UsageError(f"Only matching and mastering steps match, and {self.name} is a {self.type} step.")
        pair = document_checks.documents([first, second], self._source_namespace)
        if len(pair) == 1:
            raise UsageError(f"{pair[0].uri} cannot match itself.")
        by_rule = rules if isinstance(rules, Mapping) else dict.fromkeys([rules] if isinstance(rules, str) else rules)
        scores = tuple((document_checks.text(name, "A rule"), _number(points)) for name, points in by_rule.items())
        total, action = _number(score), None if action is None else document_checks.text(action, "An action")
        number = self._count("matched")
        if self.granularity == "fine":
            identifier = mint("k", self._run.id, number)
            self._recorder.add(Match(self._execution, self._run, timestamp(), identifier, pair, total, scores, action))

    def error(self, error: BaseException | str, uri: str | None = None) -> None:
        """Note an error that the step survives. It ends as `finished-with-errors`."""
        text = error_text(error if isinstance(error, BaseException) else str(error))
        if self._count("error") <= MAX_ERRORS_KEPT:
            self._errors.append(error_text(f"{uri}: {text}") if uri else text)

    def flush(self) -> None:
        """When this returns, all that was recorded so far is on disk."""
        self._recorder.flush()

    def _count(self, name: str, *others: str, sources: int = 0) -> int:
        if self._pid != os.getpid():
            cause = "has ended" if self._pid is None else "belongs to another process, so open a job in this one"
            raise UsageError(f"The step {self.name} {cause}.")
        with self._lock:
            self._counts[name] += 1
            for other in others:
                self._counts[other] += 1
                self._counts["mergedSource"] += sources
            return self._counts[name]

    def _end(self, error: BaseException | None) -> Ending:
        with self._lock:
            self._pid = None
            counts = self._counts + Counter(error=int(error is not None))
        status = "failed" if error is not None else "finished-with-errors" if counts["error"] else "finished"
        return Ending(
            status,
            (*self._errors, *([error_text(error)] if error is not None else [])),
            tuple((name, counts[name]) for name in _COUNTS),
            tuple((name, counts[name]) for name in _SUMMARY if self.type in _MERGES),
        )


def _number(score: object) -> float | None:
    try:
        return None if score is None else float(score)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        raise UsageError(f"A score must be a number. It is {score!r}.") from None
