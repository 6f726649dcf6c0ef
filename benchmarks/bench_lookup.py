"""A cold command on the clinical pipeline, beside starting Python with the two libraries that it must import."""

import compileall
import subprocess
import sys
import tempfile
from functools import partial

from measuring import corpus, medians, verdict

import provgraph

if __name__ == "__main__":
    compileall.compile_dir(provgraph.__path__[0], quiet=1)  # as pip does when it installs
    with tempfile.TemporaryDirectory() as store:
        with provgraph.open(store) as space:
            assert space.load(corpus("sql/mimic"), dialect="postgres").ok
        commands = {"python -c 'import click, pyoxigraph'": ["-c", "import click, pyoxigraph"]}
        for words in (
            "lineage sepsis3.sofa_score",
            "lineage sepsis3.sofa_score --control complete --control-kind column",
            "impact chartevents.valuenum --control complete",
        ):
            commands[f"provgraph {words}"] = ["-m", "provgraph", "--store", store, *words.split()]
        run = partial(subprocess.run, check=True, stdout=subprocess.DEVNULL)
        times = medians({name: partial(run, [sys.executable, *words]) for name, words in commands.items()}, rounds=15)
    (name, least), *others = times.items()
    print(f"{least:.3f} s  {name}")
    for name, seconds in others:
        print(f"{seconds:.3f} s  {name}: {seconds - least:.3f} s more; {verdict('0.2 s', seconds - least <= 0.2)}")
