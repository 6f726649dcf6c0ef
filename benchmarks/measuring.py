"""What the benchmarks share."""

import gc
import statistics
import sys
import time
from pathlib import Path

CORPUS = Path(__file__).resolve().parents[2] / "shared" / "corpus"


def corpus(path):
    if not (CORPUS / path).exists():
        print(f"Skipped: ../shared/corpus/{path} is not here.")
        sys.exit(0)
    return CORPUS / path


def medians(works, rounds):
    """Seconds for each piece of work. They take turns, so that a busy machine slows all alike."""
    times = {name: [] for name in works}
    for turn in range(rounds + 1):
        for name, work in works.items():
            start = time.perf_counter()
            work()
            gc.collect(1)  # each pays for its own garbage
            if turn:  # the first turn pays for imports and cold caches
                times[name].append(time.perf_counter() - start)
    return {name: statistics.median(some) for name, some in times.items()}
