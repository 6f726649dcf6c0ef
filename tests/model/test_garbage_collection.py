import gc

from provgraph.model.garbage_collection import rarer_collections


def test_collections_return_to_their_pace_when_two_threads_overlap():
    usual = gc.get_threshold()
    first, second = rarer_collections(), rarer_collections()
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    second.__exit__(None, None, None)
    assert gc.get_threshold() == usual
