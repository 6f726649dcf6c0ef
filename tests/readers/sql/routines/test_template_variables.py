"""A table whose name has a template variable is one table, also where another file reaches it indirectly."""

import pytest

READER = "CREATE VIEW o AS SELECT x FROM ${env}.log"
WRITERS = {
    "call": (
        "CREATE PROCEDURE put(p int) AS $$ BEGIN INSERT INTO ${env}.log (x) VALUES (p); END $$ LANGUAGE plpgsql",
        "DO $$ DECLARE v int; BEGIN SELECT a INTO v FROM src; CALL put(v); END $$",
    ),
    "view": ("CREATE VIEW recent AS SELECT x FROM ${env}.log", "INSERT INTO recent (x) SELECT a FROM src"),
}


@pytest.mark.parametrize(("definition", "use"), WRITERS.values(), ids=WRITERS)
def test_indirect_write_reaches_the_table_that_others_read(definition, use, space, load):
    load({"definition.sql": definition, "use.sql": use, "reader.sql": READER}, dialect="postgres")
    (written,) = (edge for edge in space.edges() if edge.source_column == "a")
    (read,) = (edge for edge in space.edges() if edge.target_dataset == "o" and edge.target_column == "x")
    assert written.target_id == read.source_id
