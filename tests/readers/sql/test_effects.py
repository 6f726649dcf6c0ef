import pytest

DDL = "CREATE TABLE a (x text, y text, z text[]);"


@pytest.mark.parametrize(
    ("sql", "effect"),
    [
        ("SELECT x AS v FROM a WHERE y > ''", "copy"),
        ("WITH c AS (SELECT * FROM a) SELECT (x) AS v FROM c UNION SELECT y FROM a", "copy"),
        ("SELECT (SELECT x FROM a LIMIT 1) AS v", "copy"),
        ("SELECT upper(x) AS v FROM a", None),
        ("SELECT max(x) AS v FROM a", None),
        ("SELECT w AS v FROM (SELECT x || '' AS w FROM a) s", None),
        ("SELECT x AS v FROM a UNION ALL SELECT lower(x) FROM a", None),
        ("SELECT CASE WHEN y = '' THEN x END AS v FROM a", None),
        ("SELECT v FROM a, unnest(x) v", None),
        ("SELECT (x).street AS v FROM a", "copy"),
        ("SELECT md5(lower(x)) AS v FROM a", "masked"),
        ("SELECT left(w, 8) AS v FROM (SELECT encode(digest(x, 'sha256'), 'hex') AS w FROM a) s", "masked"),
        ("SELECT privacy.mask_email(x) AS v FROM a", "masked"),
        ("SELECT other.mask_email(x) AS v FROM a", None),
        ("SELECT remove_mask(x) AS v FROM a", None),
        ("SELECT redact(x) AS v FROM a", None),
        ("SELECT aes_encrypt(x, 'k') AS v FROM a", "masked"),
        ("SELECT aes_decrypt(aes_encrypt(x, 'k'), 'k') AS v FROM a", "unmasked"),
        ("SELECT upper(pgp_sym_decrypt(x, 'k')) AS v FROM a UNION ALL SELECT md5(x) FROM a", "unmasked"),
        ("SELECT decrypt(x, 'k', 'aes') AS v FROM a", "unmasked"),
        ("SELECT md5(aes_decrypt(x, 'k')) AS v FROM a", "masked"),
        ("SELECT md5(x) || x AS v FROM a", None),
        ("SELECT md5(y) || x AS v FROM a", None),
        ("SELECT CASE WHEN y = '' THEN md5(x) ELSE x END AS v FROM a", None),
        ("SELECT netmask(x) AS v FROM a", None),
        ("SELECT unmask_email(x) AS v FROM a", None),
    ],
)
def test_an_edge_says_whether_it_copies_or_masks(sql, effect, space, load):
    load(f"{DDL} CREATE TABLE b AS {sql}", options={"masking": "privacy.mask_email, scramble"})
    assert [e.effect for e in space.edges() if (e.source_column, e.kind) == ("x", "data")] == [effect]


def test_a_copy_passes_through_variables_temporary_tables_and_updates(space, load):
    script = """
        CREATE TABLE a (x int, y int); CREATE TABLE b (v int, w int, h int)
        GO
        CREATE FUNCTION dbo.mask_id(@n int) RETURNS int AS BEGIN RETURN @n % 100 END
        GO
        DECLARE @x int, @y int
        SELECT x, y + 1 AS y, dbo.mask_id(x) AS h INTO #t FROM a
        SELECT @x = x, @y = y FROM #t
        UPDATE b SET v = @x, w = @y, h = (SELECT h FROM #t)
    """
    load(script, dialect="tsql", options={"masking": ["mask_id"]})
    found = {e.target_column: e.effect for e in space.edges() if e.target_dataset == "b" and e.source_column}
    assert found == {"v": "copy", "w": None, "h": "masked"}
