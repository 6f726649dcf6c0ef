import pytest

from provgraph.readers.files.text import decode
from provgraph.readers.files.toml import read_toml
from tests.support import arrows

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
LEGACY = {
    "cp1250": "částka příjmení město zákazník účet",
    "cp1251": "имя сумма_заказа клиенты дата город",
    "cp1252": "année prénom numéro libellé coût",
    "cp1253": "όνομα πελάτες ποσό ημερομηνία πόλη",
    "shift_jis": "顧客 注文金額 名前 商品コード 日付",
    "euc_kr": "고객 주문금액 이름 날짜 주소",
    "big5": "客戶 訂單金額 名稱 編號 日期",
    "gb18030": "客户 订单金额 名称 编号 日期",
}
XML = '<?xml version="1.0" encoding="IBM850"?><a>Größe</a>'


def script(column):
    return f'-- a view\nCREATE VIEW v AS\nSELECT "{column}" AS c FROM s;\n'


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize(("column", "encoding"), [*(("客户é", name) for name in UNICODE), ("année", "cp1252")])
def test_every_way_to_save_a_file_gives_the_same_lineage(load, space, column, encoding, ending):
    load(script(column).replace("\n", ending).encode(encoding))
    assert [(edge.source_column, edge.line) for edge in space.edges() if edge.source_column] == [(column, 3)]


@pytest.mark.parametrize("encoding", LEGACY)
def test_names_in_a_legacy_encoding_are_right(load, space, encoding):
    names = LEGACY[encoding].split()
    english = "-- The orders of each customer, which are loaded every night.\n" * 40
    load(f"{english}CREATE VIEW v AS\nSELECT {', '.join(names)} FROM orders;\n".encode(encoding))
    assert arrows(space.edges()) == {f"orders.{name} -> v.{name} data" for name in names}


@pytest.mark.parametrize("encoding", LEGACY)
def test_a_guess_that_decides_a_name_is_noted(load, space, encoding):
    (file,) = load(script(LEGACY[encoding].split()[0]).encode(encoding)).files
    (column,) = {edge.source_column for edge in space.edges()} - {None}
    assert [note for note in file.notes if "guessed" in note and column in note and "--encoding" in note]


def test_a_guess_in_a_comment_or_a_certain_encoding_is_not_noted(load):
    files = {"a.sql": f"-- année\n{script('a')}".encode("cp1252"), "b.sql": "SELECT имя FROM t".encode("utf-16-le")}
    assert [note for file in load(files).files for note in file.notes if "encoding" in note] == []


def test_a_guess_is_noted_for_every_format(load):
    sheet = "source table,source column,target table,target column\n" + "клиенты,имя,отчет,фамилия"
    (file,) = load({"map.csv": sheet.encode("cp1251")}).files
    assert "guessed to be cp1251, which gives the names" in file.notes[0]


def test_a_guess_in_a_settings_file_is_a_warning(tmp_path):
    (tmp_path / "a.toml").write_bytes('scope = "клиенты и заказы"'.encode("cp1251"))
    with pytest.warns(UserWarning, match="guessed to be cp1251"):
        assert read_toml(tmp_path / "a.toml") == {"scope": "клиенты и заказы"}


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ("\ufeffSELECT 名".encode("gb18030"), "SELECT 名"),
        (f"-- {'说明' * 20}\nSELECT a, b, c FROM t".encode("utf-16-le"), f"-- {'说明' * 20}\nSELECT a, b, c FROM t"),
        ("# coding: cp1251\nимя".encode("cp1251"), "# coding: cp1251\nимя"),
        ("a;\n".encode("utf-8-sig") * 2 + b"\x1a", "a;\na;\n"),
        (b"a;\n" * 100_000 + LEGACY["cp1251"].encode("cp1251"), "a;\n" * 100_000 + LEGACY["cp1251"]),
        (XML.encode("cp850"), XML),
    ],
    ids=range(6),
)
def test_unusually_saved_files_are_decoded(content, text):
    assert decode(content) == text


def test_an_encoding_that_is_named_settles_the_doubt(load, space):
    (file,) = load(script("имя").encode("cp1251"), encoding="cp1251").files
    assert (file.notes, arrows(space.edges())) == ([], {"s.имя -> v.c data"})


def test_a_named_encoding_that_seems_wrong_is_noted(load):
    assert "looks like UTF-8" in load(script("année"), encoding="cp1252").files[0].notes[0]


def test_a_named_encoding_that_does_not_fit_gives_the_line(load):
    (problem,) = load(script("année").replace("\n", "\r").encode("cp1252"), encoding="utf-8").files[0].problems
    assert (problem.line, "0xe9" in problem.message) == (3, True)


def test_guess_is_named_for_a_letter_that_folds_to_ascii(load):
    (file,) = load({"a.sql": 'CREATE VIEW v AS SELECT "straße" FROM kunden'.encode("cp1252")}).files
    assert "--encoding" in file.notes[0]
