import sys

import pytest


@pytest.fixture
def in_process(monkeypatch):
    """Spare a sound file the child process, which takes up to a second."""
    for module in ("readstat", "formats.r", "formats.mat"):
        monkeypatch.setattr(
            f"manyview.io.{module}.read_isolated", lambda reader, path, _: reader(path)
        )
    monkeypatch.setattr("manyview.io.rfile.MAX_CALLS", sys.getrecursionlimit())
