"""Search, browsing and `check` among documents, in a store and in one with ten times as many.

    python benchmarks/bench_search.py [DOCUMENTS]

Half of the URIs are numbered and half are random, and one record in twenty is fine. Target: at most twice as long in
the larger store. A text with many matches is shown for comparison: its time follows their number.
"""

import random
import tempfile
from contextlib import ExitStack, suppress
from functools import partial
from uuid import UUID

from measuring import arguments, medians, verdict

import provgraph
from provgraph.server.page import browse

MANY = "search, many matches"


def random_uri(number):
    return f"/staging/{UUID(int=random.Random(number).getrandbits(128))}.json"


def record(space, documents):
    with space.job("fine", "fine") as job, job.step("map", type="mapping") as step:
        for n in range(0, documents // 2, 20):
            properties = {"name": "fullName", "nickname" if n == 20 else "city": "address.city"}
            step.record(f"/final/{n:07}.json", sources=[random_uri(n)], properties=properties)
    with space.job("coarse") as job, job.step("map", type="mapping") as step:
        for n in range(documents // 2):
            if n % 20:
                step.record(f"/final/{n:07}.json", sources=[random_uri(n)])


def found(space, text, count):
    assert len(space.search(text)) == count


def misspelt(space):
    with suppress(provgraph.UnknownNameError):
        space.lineage("/final/000012x.json")


def uncached(route, space, **options):
    """The page keeps its lists until the space changes, which a live one does all the time."""
    for cache in vars(browse).values():
        if isinstance(cache, browse.ResultCache):
            cache._results.clear()
    route(space, **options)


WORKS = {
    "search, a number": partial(found, text="0000123.", count=1),
    "search, a random id": partial(found, text=random_uri(123)[9:17], count=1),
    "search, a rare property": partial(found, text="nickname", count=1),
    "search, no match": partial(found, text="invoice", count=0),
    "an unknown name": misspelt,
    "page: search": partial(browse.search, text="0000123."),
    "page: overview": partial(uncached, browse.overview),
    "page: a folder": partial(uncached, browse.browse, namespace="default", model="/final"),
    "check": lambda space: space.check(),
    MANY: lambda space: space.search("00.json"),
}

if __name__ == "__main__":
    (documents,) = arguments(10_000)
    with ExitStack() as stack:
        spaces = {}
        for size in (documents, 10 * documents):
            spaces[size] = stack.enter_context(provgraph.open(stack.enter_context(tempfile.TemporaryDirectory())))
            record(spaces[size], size)
        print(f"{'Documents':26}" + "".join(f"{size:10,}" for size in spaces))
        for name, work in WORKS.items():
            small, large = medians({size: partial(work, space) for size, space in spaces.items()}, rounds=5).values()
            result = "" if name == MANY else f"; {verdict(2, large <= 2 * small)}"
            print(f"{name:26}{small:8.3f} s{large:8.3f} s  {large / small:.1f} times{result}")
