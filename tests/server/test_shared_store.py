"""A server whose log is in PostgreSQL and whose graphs are in another engine."""

from tests.server.serving import Server, event
from tests.support import arrows


def test_spaces_stay_separate_and_outages_are_reported(tmp_path, monkeypatch, postgres, postgres_url, oxigraph_server):
    monkeypatch.setenv("PGPASSWORD", postgres.password)
    (tmp_path / "store.toml").write_text(
        f'[log]\nurl = "{postgres_url.replace(f":{postgres.password}", "")}"\n'
        f'[graphs]\nurl = "{oxigraph_server.query_url}"\nupdate_url = "{oxigraph_server.update_url}"\n'
    )
    with Server(tmp_path) as server:
        token = server.add_user("ana", "writer:open")
        assert server.post("/spaces/open/api/v1/lineage", event("feed"), token).status_code == 200
        assert server.post("/spaces/closed/api/v1/lineage", event("payroll", target="pay")).status_code == 200
        graph, mine = server.remote("admin", "closed").jobs()[0].id, server.remote(token, "open")
        assert arrows(mine.edges()) == {"raw.id -> clean.id data"}
        for pattern in ("{ ?s ?p ?o }", "{ GRAPH ?g { ?s ?p ?o } }"):
            text = mine.query(f"SELECT * {pattern}").render("csv")
            assert ("feed" in text, "payroll" in text) == (True, False)
        named = f"SELECT * {{ GRAPH <{graph}> {{ ?s ?p ?o }} }}"
        assert (bool(server.remote("admin", "closed").query(named)), bool(mine.query(named))) == (True, False)
        chosen = {"query": "ASK { ?s ?p ?o }", "default-graph-uri": graph}
        assert server.get("/spaces/open/sparql", token, **chosen).json()["boolean"] is False

        with postgres.down():
            assert server.get("/health", None).status_code == 503
            assert server.post("/spaces/open/api/v1/lineage", event("later"), token).status_code == 503
            unknown = server.get("/api/v1/me", "pg_" + "0" * 16 + "_" + "0" * 64)
            assert (unknown.status_code, str(postgres.port) in unknown.text) == (503, False)
        assert server.post("/spaces/open/api/v1/lineage", event("later"), token).json()["status"] == "stored"
