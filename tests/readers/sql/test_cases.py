"""Runs the text cases in `cases/`. A new case needs no code:

    == a title
    dialect: tsql           (the default is the file's first `dialect:` line, or else postgres)
    status: partial         (the default is success)
    CREATE TABLE ...; any SQL, in one file named script.sql
    --> a.x -> b.y data     (every edge but those beside column edges; `opaque` ends one for unknown columns)
    --> a.x -> b.x data assumed
    --> a.s/city -> b.place/address.town data    (a field's path follows its column, after a slash)
    --> problem 3: part of its message
    --> reference a.z

A line `-- file: name.sql` starts another file of the same load.
"""

import re
from pathlib import Path

import pytest

from tests.readers.sql.marked_edges import marked_arrows


def cases():
    for path in sorted(Path(__file__).with_name("cases").rglob("*.txt")):
        head, *blocks = re.split(r"^== ", path.read_text(encoding="utf-8"), flags=re.MULTILINE)
        for block in blocks:
            title, _, body = block.partition("\n")
            options = {"dialect": "postgres", "status": "success"} | dict(re.findall(r"^(dialect): (\S+)", head, re.M))
            while option := re.match(r"(dialect|status): (\S+)\n", body):
                options[option[1]] = option[2]
                body = body[option.end() :]
            sql, *expected = re.split(r"^--> ", body, flags=re.MULTILINE)
            yield pytest.param(
                sql, [line.strip() for line in expected], options, id=f"{path.parent.name}/{path.stem}: {title}"
            )


@pytest.mark.parametrize(("sql", "expected", "options"), list(cases()))
def test_case(sql, expected, options, space, load):
    first, *others = re.split(r"^-- file: (\S+)\n", sql, flags=re.MULTILINE)
    files = ({"script.sql": first} if first.strip() else {}) | dict(zip(others[::2], others[1::2], strict=True))
    report = load(files, dialect=None if options["dialect"] == "none" else options["dialect"])

    problems = [problem for file in report.files for problem in file.problems]
    wanted = [re.fullmatch(r"problem (\d+): (.*)", line) for line in expected if line.startswith("problem ")]
    assert len(problems) == len(wanted), problems
    for problem, match in zip(problems, wanted, strict=True):
        assert (problem.line, match[2] in problem.message) == (int(match[1]), True), problem
    assert ({file.status for file in report.files} - {"success"} or {"success"}) == {options["status"]}
    assert marked_arrows(space.edges()) == {
        line for line in expected if not line.startswith(("problem ", "reference "))
    }
    for name in (line.removeprefix("reference ") for line in expected if line.startswith("reference ")):
        assert name in {f"{one.dataset}.{one.column}" for one in space.impact(name).references}
