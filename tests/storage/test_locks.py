import subprocess
import threading

import pytest

from provgraph import StoreError
from provgraph.storage.locks import locked
from tests.support import in_process


def is_free(path, exclusive):
    try:
        with locked(path, exclusive, timeout=0.02):
            return True
    except StoreError:
        return False


@pytest.mark.parametrize(("held", "wanted"), [(False, False), (False, True), (True, False), (True, True)])
def test_lock_is_shared_only_among_readers(held, wanted, tmp_path):
    with locked(tmp_path / "a.lock", held):
        assert is_free(tmp_path / "a.lock", wanted) == (not held and not wanted)
    assert is_free(tmp_path / "a.lock", True)


def test_a_waiting_writer_keeps_new_readers_out(tmp_path):
    path, wrote = tmp_path / "a.lock", threading.Event()

    def writer():
        with locked(path, True):
            wrote.set()

    with locked(path, False):
        threading.Thread(target=writer).start()
        assert any(not is_free(path, False) for _ in range(100_000))
        assert not wrote.is_set()
    assert wrote.wait(60)


def test_a_lock_dies_with_its_process(tmp_path):
    code = """
        import pathlib, sys
        from provgraph.storage.locks import locked
        with locked(pathlib.Path("a.lock"), True):
            print(flush=True)
            sys.stdin.read()
    """
    with in_process(code, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        assert not is_free(tmp_path / "a.lock", False)
        holder.kill()
    assert is_free(tmp_path / "a.lock", True)
