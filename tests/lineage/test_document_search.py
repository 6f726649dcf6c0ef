"""Search and browsing among documents, which go through the index's trigrams."""

import json
import random

import pytest

import provgraph
from provgraph.index import document_names
from provgraph.index.compare import index_lines
from provgraph.index.documents import named_versions
from provgraph.lineage import browse, lookup
from provgraph.lineage.documents import edges as document_edges
from provgraph.lineage.documents import search as document_search
from provgraph.lineage.documents.versions import latest_versions
from provgraph.records.events import decode
from provgraph.server.page import browse as page
from tests.server.serving import event
from tests.storage.conftest import setups  # noqa: F401

FOLDERS = ["/final/", "/Staging/eu/", "s3://raw/", "", "/straße/", "/a b/"]
NAMES = ["id", "Name", "address.city", "/order/sku", "$.total", "json", "größe"]


@pytest.fixture(autouse=True)
def small_segments(monkeypatch):
    monkeypatch.setattr(document_names, "SEGMENT", 16)
    monkeypatch.setattr(document_names, "GROUP", 2)
    monkeypatch.setattr(document_search, "_FEW", 3)


def record(space, seed, writes=24):
    chance = random.Random(seed)

    def uri():
        return f"{chance.choice(FOLDERS)}{chance.choice(['', 'Doc', 'é'])}{chance.randrange(12)}.json"

    for flow in range(2):
        with space.job(f"flow{flow}", "fine") as job, job.step("map", type="mapping") as step:
            for _ in range(writes // 2):
                properties = {name: chance.choice(NAMES) for name in chance.sample(NAMES, chance.randrange(3))}
                step.record(uri(), sources=[uri()], properties=properties)
    return chance


@pytest.mark.parametrize(("seed", "store"), [(1, "sqlite+embedded"), (2, "postgres+embedded")])
def test_search_finds_what_reading_every_document_finds(setups, monkeypatch, seed, store):  # noqa: F811
    space = setups(store).open()
    chance = record(space, seed)
    names = [found.name for found in space.search("")]

    def word():
        name = chance.choice(names)
        start = chance.randrange(len(name))
        return name[start : start + chance.choice([1, 2, 3, 5, 9, 30])]

    texts = ["", "STRASSE", "json.json", "nothing", *(f"{word()} {word() * chance.randrange(2)}" for _ in range(16))]
    indexed = [space.search(text) for text in texts]
    with space._reading() as snapshot:
        everything = set(latest_versions(snapshot.graphs))
    monkeypatch.setattr(document_search, "candidates", lambda snapshot, words: everything)
    assert indexed == [space.search(text) for text in texts]
    assert sum(map(bool, indexed)) > 8
    assert space.verify().ok


def test_search_suggestions_and_check_read_few_documents(monkeypatch):
    space = provgraph.open(":memory:")
    with space.job("flow", "fine") as job, job.step("map", type="mapping") as step:
        for number in range(100):
            step.record(
                f"/final/{number}.json", sources=["/in.json"], properties={"rare" if number == 7 else "id": "x"}
            )
    asked = []
    monkeypatch.setattr(
        lookup, "latest_versions", lambda graphs, iris: asked.append(len(iris)) or latest_versions(graphs, iris)
    )
    monkeypatch.setattr(lookup, "_MAX_DOCUMENTS", 5)
    assert [found.name for found in space.search("rare")] == ["/final/7.json.rare"]
    assert [found.name for found in space.search("/42.")] == ["/final/42.json", "/final/42.json.id"]
    assert [found.name for found in space.search("42.json.i")] == ["/final/42.json.id"]
    with pytest.raises(provgraph.UnknownNameError, match="Did you mean"):
        space.lineage("/final/x1.json")
    assert asked == [1, 1, 1, 5]
    monkeypatch.delattr(document_edges, "latest_versions")
    assert space.check().graph_counts["edges"] == 0


def test_folders_count_and_sort_their_documents():
    record(space := provgraph.open(":memory:"), 3)
    with space._reading() as snapshot:
        expected = {}
        for namespace, uri, _ in latest_versions(snapshot.graphs).values():
            expected.setdefault((namespace, document_names.split_uri(uri)[0]), []).append(uri)
        assert {folder[:2]: folder.documents for folder in document_names.folders(snapshot.index)} == {
            folder: len(uris) for folder, uris in expected.items()
        }
        for folder, uris in expected.items():
            listed = browse.first_documents(snapshot, *folder, 4)
            assert [document.name for document in listed] == sorted(uris, key=str.casefold)[:4]


@pytest.mark.parametrize("store", ["sqlite+embedded", "postgres+embedded"])
def test_forgetting_leaves_nothing_and_adding_again_restores_it(setups, store):  # noqa: F811
    record(space := setups(store).open(), 4)
    with space._store.writing() as snapshot, snapshot.index.transaction():
        index, before = snapshot.index, dict(index_lines(snapshot.index))
        records = [decode(entry.header, entry.xml) for entry in snapshot.log.entries(snapshot.space)]
        versions = [version for one in records for version in named_versions(one.event)]
        for some in (versions[::3], versions):
            document_names.forget_names(index, some)
            assert not document_names.wrong_trigrams(index)
            left = {table for table, rows in index_lines(index) if rows}
            document_names.add_names(index, versions)
            assert dict(index_lines(index)) == before
        assert {table for table in left if table.startswith("document_")} == set()


def test_the_page_lists_documents_among_the_datasets_of_their_folder():
    space = provgraph.open(":memory:")
    space.emit(event("feed", "/in/raw.csv", "/final/0105.csv"))
    with space.job("flow") as job, job.step("map", type="mapping", namespace="db", source_namespace="crm") as step:
        for number in reversed(range(120)):
            step.record(f"/final/{number:04}.json", sources=[f"/in/{number % 2}/all.json"])

    def shown(route=page.browse, **options):
        return json.loads(route(space, **options).body)

    assert [(item["name"], item["count"]) for item in shown()["items"]] == [("crm", 2), ("db", 122)]
    assert [(item["name"], item["count"]) for item in shown(namespace="db")["items"]] == [("/final", 121), ("/in", 1)]
    second = shown(namespace="db", model="/final", offset=100)
    assert (second["total"], len(second["items"])) == (121, 21)
    assert [item["name"] for item in second["items"][4:7]] == ["0104.json", "0105.csv", "0105.json"]
    overview = shown(page.overview)
    assert overview["counts"] == {"namespaces": 2, "datasets": 2, "reports": 0, "documents": 122, "terms": 0}
    assert [item["name"] for item in overview["documents"][1:3]] == ["/in/1/all.json", "/final/0000.json"]


def test_pruning_erases_a_name_from_the_tables_of_a_full_segment(tmp_path):
    with provgraph.open(tmp_path) as space:
        with space.job("secret", "fine") as job, job.step("map", type="mapping") as step:
            step.record("/a/zqx.json", sources=["/zqx/in.json"], properties={"zqx": "zqx"})
        record(space, 5)
        assert len(space.search("zqx")) == 4
        space.prune(job="secret", force=True)
        assert (space.search("zqx"), space.verify().ok) == ([], True)
        with space._reading() as snapshot:
            assert not snapshot.index.rows("SELECT 1 FROM document_trigram WHERE trigram = ?", int.from_bytes(b"zqx"))
            assert "zqx" not in str([rows for table, rows in index_lines(snapshot.index) if "document" in table])
