import pytest

import provgraph


def test_client_gets_the_unread_files(server, fresh, load):
    with server.local(fresh) as local:
        load({"good.sql": "CREATE TABLE s (ssn text)", "bad.sql": "INSERT INTO t SELECT ssn,, FROM s WHERE ("}, local)
        trace, explanation = local.impact("s.ssn"), local.explain("s.ssn")
    assert len(trace.unread_files) == 1
    with provgraph.open(server.url, fresh, token=server.tokens["reader"]) as remote:
        assert remote.impact("s.ssn").unread_files == trace.unread_files
        assert str(remote.impact("s.ssn")) == str(trace)
        assert remote.explain("s.ssn") == explanation
        with pytest.raises(provgraph.UnknownNameError, match=r"bad\.sql:1 mentions t"):
            remote.lineage("t")
