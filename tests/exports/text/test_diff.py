import csv
import io

from provgraph.exports.text.diff import as_annotations, as_markdown, as_rows
from provgraph.model.quality import Diff, Difference, Need, Remark


def removal(column, file="fct.sql"):
    need = Need("model", "fct", file, file, 7)
    return Difference("removed", "default", "stg", column, [], True, [file], [], [], [need], file="stg.sql", line=2)


def test_markdown_leads_with_the_verdict_and_fits_a_comment():
    changes = [removal("é" * 300 + str(number)) for number in range(2000)]
    text = as_markdown(Diff("main", ".", True, changes, [], [], [Remark("bad.sql", 1, "it is not read.")]))
    assert text.startswith("## Lineage: breaking changes\n\nFrom `main` to `.`: 2,000 removed, 2,000 breaking, 1 place")
    assert len(text.encode()) < 65_536
    assert f"{2001 - text.count('**Breaking'):,} more did not fit" in text


def test_annotations_are_escaped_and_limited_to_what_github_shows():
    lines = as_annotations(Diff("main", ".", True, [removal("x\n::warning::50%", "a,b:c.sql")], [])).splitlines()
    assert [line.partition(" ")[0] for line in lines] == ["::error", "::error", "::notice"]
    assert lines[1] == (
        r"::error file=a%2Cb%3Ac.sql,line=7,title=Needs stg.x\n%3A%3Awarning%3A%3A50%25"
        r"::The model fct needs stg.x\n::warning::50%25, which is removed."
    )
    lines = as_annotations(Diff("main", ".", True, [removal(str(number)) for number in range(8)], [])).splitlines()
    assert (len(lines), lines[-1].endswith("6 more annotations did not fit.")) == (11, True)
    assert as_annotations(Diff("main", ".", False, [], [])) == ""


def test_csv_has_errors_and_unchecked_places_too():
    diff = Diff("main", ".", True, [removal("x")], [], [Remark("a.sql", 3, "no")], [Remark("b.sql", None, "maybe")])
    rows = [(row["change"], row["breaking"], row["file"]) for row in csv.DictReader(io.StringIO(as_rows(diff)))]
    assert rows == [("removed", "true", "stg.sql"), ("error", "true", "a.sql"), ("unchecked", "false", "b.sql")]
