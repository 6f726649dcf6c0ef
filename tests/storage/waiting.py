import time


def eventually(condition, patience=60):
    """Wait for what another thread or process does."""
    deadline = time.monotonic() + patience
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
