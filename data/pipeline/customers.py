"""Ingests two customer lists, maps them and masters them, recording provenance on the way.

python customers.py
provgraph lineage /master/c1.json.name
"""

import csv
from itertools import combinations
from pathlib import Path

import provgraph

FIELDS = {"name": "full_name", "email": "email", "city": "city", "updated": "updated"}


def ingest(job):
    staging = {}
    with job.step("ingest", type="ingestion", namespace="staging") as step:
        for path in sorted(Path(__file__).parent.glob("*.csv")):
            for row in csv.DictReader(path.read_text(encoding="utf-8").splitlines()):
                uri = f"/customer/{row['id']}.json"
                staging[uri] = row
                step.record(uri, sources=[path.name])
    return staging


def map_fields(job, staging):
    final = {}
    with job.step("map", type="mapping", source_namespace="staging") as step:
        for uri, row in staging.items():
            final[uri] = {name: row[field] for name, field in FIELDS.items()}
            step.record(uri, sources=[uri], properties={name: f"$.{field}" for name, field in FIELDS.items()})
    return final


def master(job, final):
    with job.step("master", type="mastering") as step:
        for pair in combinations(final, 2):
            if len({final[uri]["email"].lower() for uri in pair}) > 1:
                continue
            step.match(*pair, score=10, rules={"same-email": 10}, action="merge")
            newest_first = sorted(pair, key=lambda uri: final[uri]["updated"], reverse=True)
            winners = {name: next(uri for uri in newest_first if final[uri][name]) for name in FIELDS}
            step.record(
                pair[0].replace("/customer/", "/master/"),
                sources=pair,
                properties={name: {uri: f"$.{name}"} for name, uri in winners.items()},
                rules=dict.fromkeys(winners, "newest-not-empty"),
            )
            for uri in pair:
                step.delete(uri, archive=True)


if __name__ == "__main__":
    with provgraph.open() as space:
        with space.job("customers", granularity="fine", namespace="final") as job:
            master(job, map_fields(job, ingest(job)))
        print(space.lineage("/master/c1.json.name"))
