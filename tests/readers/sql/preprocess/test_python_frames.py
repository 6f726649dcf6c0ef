from tests.support import arrows, shared


def test_stored_data_frames_are_reported_and_a_frame_is_not_its_table(space):
    (file,) = space.load(shared("cases/projects/python/pipe.py")).files
    assert file.status == "partial"
    assert [(one.line, one.message.split()[0]) for one in file.problems] == [
        (5, "to_sql()"),
        (6, "rides"),
        (7, "sink_parquet()"),
    ]
    assert arrows(space.edges()) == {"rides.ride_id -> pipe.ride_id data", "rides.cents -> pipe.cents data"}


def test_a_temporary_view_of_a_frame_hides_only_itself(load, space):
    program = """frame.createOrReplaceTempView("fresh")
spark.sql("INSERT INTO t (a, b) SELECT f.a, s.b FROM fresh f JOIN s ON f.id = s.id")
frame.write.mode("append").parquet("/out")
print(frame.to_csv())
"""
    (file,) = load({"job.py": program}, dialect="spark").files
    assert [problem.line for problem in file.problems] == [2, 3]
    assert arrows(space.edges()) == {"s.b -> t.b data", "s.id -> t row-control"}
