"""A diff continues a space in memory, whatever holds its log and its graphs."""

from tests.support import arrows, write

FILES = {
    "s.sql": "CREATE TABLE s (a int)",
    "v.sql": "CREATE VIEW v AS SELECT * FROM s",
    "w.sql": "CREATE VIEW w AS SELECT a FROM v",
    "unread.sql": "CREATE VIEW u AS SELECT b FROM x; SELECT (",
}


def test_a_diff_sees_the_stored_files_and_their_problems_and_changes_nothing(setup, tmp_path):
    space = setup.open()
    space.load(write(tmp_path / "sql", FILES), dialect="postgres")
    edges = arrows(space.edges())
    (tmp_path / "sql" / "unread.sql").write_text(FILES["unread.sql"].replace("CREATE", "create"))
    diff = space.diff_folder(write(tmp_path / "sql", {"s.sql": "CREATE TABLE s (b int)"}))
    assert {change.dataset: change.breaks for change in diff.changes if change.change == "removed"} == {
        "s": ["sql/w.sql"],
        "v": ["sql/w.sql"],
    }
    assert [file.path for file in diff.problems] == ["sql/w.sql"]
    assert arrows(space.edges()) == edges
