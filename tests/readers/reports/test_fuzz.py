from tests.readers.bi.test_fuzz import damaged  # noqa: F401
