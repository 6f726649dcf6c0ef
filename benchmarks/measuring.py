"""What the benchmarks share."""

import gc
import multiprocessing
import os
import resource
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

CORPUS = Path(__file__).resolve().parents[2] / "shared" / "corpus"


def corpus(path):
    if not (CORPUS / path).exists():
        if os.environ.get("CI") == "true":
            sys.exit(f"../shared/corpus/{path} is missing, and CI must run everything.")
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


def arguments(*defaults):
    """The whole numbers on the command line, and defaults for the rest."""
    return (*map(int, sys.argv[1:]), *defaults[len(sys.argv) - 1 :])


def verdict(target, met):
    return f"target {target}: {'met' if met else 'MISSED'}"


def alone(work, *given):
    """The result of some work in a new process, and its peak memory in MB."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak, work, *given).result()


def _with_peak(work, *given):
    return work(*given), peak_megabytes()


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def size_of(folder, pattern="**/*"):
    return sum(path.stat().st_size for path in Path(folder).glob(pattern) if path.is_file())
