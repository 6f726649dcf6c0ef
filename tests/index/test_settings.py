from provgraph.index.settings import declaration_history, declaration_records, declared
from provgraph.model.current_user import authenticated_user
from tests.shapes import check, union


def declare(space, **values):
    with space._store.writing() as snapshot:
        space._store.append(snapshot, declaration_records(snapshot.index, "tag", values), {})


def test_the_latest_declaration_is_in_force_and_all_are_kept(disk):
    declare(disk, a={"n": 1}, b={"n": (1, "<&>")})
    declare(disk, a={"n": 1}, never=None)
    token = authenticated_user.set("steward")
    declare(disk, a=None)
    authenticated_user.reset(token)
    for _ in range(2):
        with disk._store.reading() as snapshot:
            assert declared(snapshot.index, "tag") == {"b": {"n": [1, "<&>"]}}
            history = [(one.name, one.number, one.user) for one in declaration_history(snapshot, "tag")]
            assert history == [("a", 1, None), ("b", 1, None), ("a", 2, "steward")]
        disk.rebuild()
    check(union(disk))
