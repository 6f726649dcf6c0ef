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
        ("SELECT my.md5(x) AS v FROM a", None),
        ("SELECT my.encrypt(x, 'k') AS v FROM a", None),
        ("SELECT my.decrypt(x, 'k') AS v FROM a", "unmasked"),
        ("SELECT pg_catalog.md5(x) AS v FROM a", "masked"),
        ("SELECT extensions.digest(x, 'sha1') AS v FROM a", "masked"),
        ("SELECT sys.dbms_crypto.hash(x, 2) AS v FROM a", "masked"),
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


ROUTINES = """
    CREATE FUNCTION reveal(p bytea) RETURNS text LANGUAGE sql AS $$ SELECT pgp_sym_decrypt(p, 'k') $$;
    CREATE FUNCTION shout(p bytea) RETURNS text LANGUAGE plpgsql AS $$ BEGIN RETURN upper(reveal(p)); END $$;
    CREATE FUNCTION rekey(p bytea) RETURNS bytea LANGUAGE sql AS $$ SELECT pgp_sym_encrypt(reveal(p), 'n') $$;
    CREATE FUNCTION opened(p bytea) RETURNS TABLE (v text) LANGUAGE sql AS $$ SELECT reveal(p) $$;
    CREATE FUNCTION util.digest(p text) RETURNS text LANGUAGE sql AS $$ SELECT p $$;
    CREATE FUNCTION hmac(p text) RETURNS text LANGUAGE sql AS $$ SELECT p $$;
    CREATE FUNCTION blake3(p text) RETURNS text LANGUAGE sql AS $$ SELECT md5(p) $$;
    CREATE FUNCTION public.crypt(text, text) RETURNS text LANGUAGE c AS '$libdir/pgcrypto', 'pg_crypt';
    CREATE FUNCTION scramble(p text) RETURNS text LANGUAGE sql AS $$ SELECT reverse(p) $$;
    CREATE PROCEDURE keep(p bytea) LANGUAGE sql AS $$ INSERT INTO b (v) VALUES (reveal(p)) $$;
"""


@pytest.mark.parametrize(
    ("sql", "effect"),
    [
        ("INSERT INTO b (v) SELECT reveal(x) FROM a", "unmasked"),
        ("INSERT INTO b (v) SELECT shout(x) FROM a", "unmasked"),
        ("INSERT INTO b (v) SELECT o.v FROM a, opened(x) o", "unmasked"),
        ("INSERT INTO b (v) SELECT md5(reveal(x)) FROM a", "masked"),
        ("INSERT INTO b (v) SELECT rekey(x) FROM a", None),
        ("INSERT INTO b (v) SELECT util.digest(x) FROM a", None),
        ("INSERT INTO b (v) SELECT hmac(x) FROM a", None),
        ("INSERT INTO b (v) SELECT blake3(x) FROM a", "masked"),
        ("INSERT INTO b (v) SELECT crypt(x, 's') FROM a", "masked"),
        ("DO $$ DECLARE t text; BEGIN SELECT x INTO t FROM a; CALL keep(t); END $$", "unmasked"),
        (
            "DO $$ DECLARE t text; BEGIN t := scramble((SELECT x FROM a)); INSERT INTO b (v) VALUES (t); END $$",
            "masked",
        ),
    ],
)
def test_a_loaded_routine_counts_by_its_body_and_not_by_its_name(sql, effect, space, load):
    load({"routines.sql": ROUTINES, "use.sql": f"{DDL} {sql}"}, options={"masking": "scramble"})
    assert [e.effect for e in space.edges() if (e.source_column, e.kind) == ("x", "data")] == [effect]
