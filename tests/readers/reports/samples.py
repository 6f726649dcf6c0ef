from tests.readers.bi.samples import *  # noqa: F403
