import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support import arrows

KEY = "sk-test-0123456789"
JOB = {"copy.job": "JOB nightly\nLOGIN PASSWORD 'hunter2'\nMOVE everything FROM s INTO VIEW v\n"}
SQL = "CREATE VIEW v AS SELECT * FROM s;"


def completion(text, finish="stop"):
    return json.dumps({"choices": [{"message": {"content": text}, "finish_reason": finish}]})


@pytest.fixture
def model(monkeypatch):
    """A server on loopback that speaks the chat completions protocol."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.asked.append((self.path, self.headers["Authorization"], body))
            if server.status is None:
                server.released.wait()
                return
            self.send_response(server.status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(server.answer.encode())

        def do_GET(self):
            server.asked.append((self.path, self.headers["Authorization"], None))

        def log_message(self, *_):
            pass

    monkeypatch.setenv("PROVGRAPH_MODEL_KEY", KEY)
    monkeypatch.setenv("no_proxy", "*")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.status, server.answer = [], 200, completion(f"Here it is:\n```sql\n{SQL}\n```")
        server.released = threading.Event()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        server.rule = {"type": "model", "url": url, "model": "small", "files": ["*.job", "*.sql"]}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.released.set()
        server.shutdown()


def test_edges_are_marked_and_point_into_the_original(load, space, model):
    load({"ddl.ddl": "CREATE TABLE s (id int); CREATE VIEW w AS SELECT id FROM s;", **JOB}, rules=[model.rule])
    marks = {edge.target_dataset: (edge.model_derived, edge.line) for edge in space.edges()}
    assert marks == {"v": (True, 3), "w": (False, 1)}
    ((path, authorization, body),) = model.asked
    assert (path, authorization, body["model"]) == ("/v1/chat/completions", f"Bearer {KEY}", "small")
    assert "MOVE everything" in body["messages"][-1]["content"]
    assert "hunter2" not in json.dumps(body)


def test_the_same_question_is_never_asked_twice(load, disk, model):
    load(JOB, into=disk, rules=[model.rule])
    load(JOB, into=disk, rules=[model.rule])
    disk.rebuild()
    load({"ddl.sql": "CREATE TABLE s (id int);"}, into=disk)
    assert arrows(disk.edges()) == {"s.id -> v.id data"}
    assert len(model.asked) == 1
    load({"copy.job": "MOVE it all FROM s INTO VIEW v"}, into=disk, rules=[model.rule])
    load(JOB, into=disk, rules=[model.rule])
    assert len(model.asked) == 2


def test_a_file_that_is_read_twice_in_one_load_is_sent_once(load, space, model):
    load({"copy.job": "MOVE", "z.ddl": "CREATE TABLE s (id int);"}, rules=[model.rule])
    assert (arrows(space.edges()), len(model.asked)) == ({"s.id -> v.id data"}, 1)


def test_the_key_is_never_stored(load, disk, model):
    model.answer = completion(f"{SQL} -- asked with {KEY}")
    load(JOB, into=disk, rules=[model.rule])
    (record,) = disk.records()
    assert "asked with" in record.xml
    assert KEY not in record.xml


@pytest.mark.parametrize(
    ("status", "answer", "cause"),
    [
        (200, completion(f"{SQL}\nSELECT FROM WHERE ((;"), "the model's output is refused"),
        (200, completion("I cannot help with that, sorry."), "the model's output is refused"),
        (200, completion(""), "holds no statement"),
        (200, completion(SQL, "length"), "cut short"),
        (200, completion(None), "not a chat completion"),
        (200, "<html>", "not a chat completion"),
        (401, f"Wrong key {KEY}", "Check the key in PROVGRAPH_MODEL_KEY"),
        (302, "", "status 302"),
        (None, "", "timed out"),
    ],
    ids=range(9),
)
def test_a_bad_answer_gives_no_edges(load, space, model, status, answer, cause):
    model.status, model.answer = status, answer
    report = load(JOB, rules=[model.rule | {"seconds": 0.5 if status is None else 30}])
    assert cause in report.files[0].problems[0].message
    assert KEY not in repr(report)
    assert space.edges() == []
    assert model.asked[1:] == []


def test_a_key_that_is_named_must_be_set(load, model):
    (file,) = load(JOB, rules=[model.rule | {"key_variable": "PROVGRAPH_OTHER_KEY"}]).files
    assert "PROVGRAPH_OTHER_KEY" in file.problems[0].message
    assert model.asked == []


def test_on_failure_asks_only_about_what_does_not_parse(load, space, model):
    load({"good.sql": "CREATE VIEW w AS SELECT id FROM s;", **JOB}, rules=[model.rule | {"on_failure": True}])
    assert {edge.target_dataset: edge.model_derived for edge in space.edges()} == {"v": True, "w": False}
    assert len(model.asked) == 1


def test_on_failure_keeps_what_parsed_if_the_model_fails_too(load, space, model):
    model.status = 500
    (file,) = load("CREATE VIEW w AS SELECT id FROM s;\nSELECT ((;", rules=[model.rule | {"on_failure": True}]).files
    assert (file.status, len(file.problems), arrows(space.edges())) == ("partial", 2, {"s.id -> w.id data"})
