import pytest

from provgraph.readers.text import decode
from tests.support import arrows

WESTERN = ["Größe", "ação", "année", "prix_€", "søk", "ÅÄÖ_kod", "tamaño"]
CHINESE = ["客户", "订单金额", "名", "客戶編號", "id_编号"]
UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]


def script(column):
    return f'-- a view\nCREATE VIEW v AS\nSELECT "{column}" AS c FROM s;\n'


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize(
    ("column", "encoding"), [*(("客户é", name) for name in UNICODE), ("année", "cp1252"), ("客户", "gb18030")]
)
def test_every_way_to_save_a_file_gives_the_same_lineage(load, space, column, encoding, ending):
    (file,) = load(script(column).replace("\n", ending).encode(encoding)).files
    assert [(edge.source_column, edge.line) for edge in space.edges() if edge.source_column] == [(column, 3)]
    guessed = encoding in ("utf-16-le", "utf-16-be", "cp1252", "gb18030")
    assert [f"guessed to be {encoding}" in note for note in file.notes] == [True] * guessed


@pytest.mark.parametrize(("word", "encoding"), [*((w, "cp1252") for w in WESTERN), *((w, "gb18030") for w in CHINESE)])
def test_one_word_is_enough_to_tell_western_from_chinese(word, encoding):
    assert decode(script(word).encode(encoding)) == script(word)


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ("SELECT 客户名称; -- caf".encode() + b"\xe9\n", "SELECT 客户名称; -- café\n"),
        ("\ufeffSELECT 名".encode("gb18030"), "SELECT 名"),
        (f"-- {'说明' * 20}\nSELECT a, b, c FROM t".encode("utf-16-le"), f"-- {'说明' * 20}\nSELECT a, b, c FROM t"),
        ("# coding: cp1251\nимя".encode("cp1251"), "# coding: cp1251\nимя"),
        ("a;\n".encode("utf-8-sig") * 2 + b"\x1a", "a;\na;\n"),
    ],
    ids=range(5),
)
def test_files_with_a_history_are_read(content, text):
    assert decode(content) == text


def test_an_encoding_that_is_named_settles_the_doubt(load, space):
    (file,) = load(script("имя").encode("cp1251"), encoding="cp1251").files
    assert (file.notes, arrows(space.edges())) == ([], {"s.имя -> v.c data"})


def test_a_named_encoding_that_seems_wrong_is_noted(load):
    assert "looks like UTF-8" in load(script("année"), encoding="cp1252").files[0].notes[0]


def test_a_named_encoding_that_does_not_fit_gives_the_line(load):
    (problem,) = load(script("année").replace("\n", "\r").encode("cp1252"), encoding="utf-8").files[0].problems
    assert (problem.line, "0xe9" in problem.message) == (3, True)
