import gc
import pickle
from dataclasses import FrozenInstanceError, fields

import pytest

from provgraph.model.allocating import maker, rarer_collections
from provgraph.model.results import Edge, Node


@pytest.mark.parametrize("kind", [Edge, Node])
def test_what_a_maker_gives_is_like_any_other_of_its_class(kind):
    values = [field.name for field in fields(kind)]
    made = maker(kind)(*values)
    assert type(made) is kind
    assert {made, pickle.loads(pickle.dumps(made))} == {kind(*values)}
    with pytest.raises(FrozenInstanceError):
        setattr(made, values[0], "")


def test_collections_return_to_their_pace_when_two_threads_overlap():
    usual = gc.get_threshold()
    first, second = rarer_collections(), rarer_collections()
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    second.__exit__(None, None, None)
    assert gc.get_threshold() == usual
