import hashlib
import subprocess
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from scipy.io import savemat

import manyview as mv
from manyview import datasets


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A repository on loopback that holds `cub`, and an empty cache."""
    file = tmp_path / "site/owner/repo/abc123/cub.mat"
    file.parent.mkdir(parents=True)
    savemat(file, {"X1": np.eye(4, 3), "X2": np.eye(4, 2), "Y": [1, 1, 2, 2]})
    source = datasets._Source(
        "owner/repo", "abc123", "cub.mat", hashlib.sha256(file.read_bytes()).hexdigest()
    )
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    ) as site:
        monkeypatch.setattr(datasets, "_HOST", f"http://127.0.0.1:{site.server_port}")
        monkeypatch.setattr(datasets, "_sources", lambda: {"benchmarks/cub.mat": source})
        monkeypatch.setattr(datasets.pooch, "os_cache", lambda _: tmp_path / "cache")
        monkeypatch.delenv("MANYVIEW_DATA", raising=False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=site.serve_forever, args=[0.01], daemon=True).start()
        site.file = file
        yield site
        site.shutdown()


@pytest.mark.core
def test_a_set_is_downloaded_once_and_then_cached(server):
    assert datasets.load("cub").y.tolist() == [1, 1, 2, 2]
    server.file.unlink()
    assert len(datasets.load("cub")) == 4


def test_a_file_may_be_pinned_by_its_git_blob(server, monkeypatch):
    blob = subprocess.run(
        ["git", "hash-object", server.file], capture_output=True, text=True
    ).stdout
    source = datasets._Source("owner/repo", "abc123", "cub.mat", blob.strip())
    monkeypatch.setattr(datasets, "_sources", lambda: {"benchmarks/caltech101-20.mat": source})
    assert len(datasets.load("caltech101-20")) == 4
    assert not source.matches(b"something else")


def test_a_download_with_the_wrong_checksum_is_not_kept(server, tmp_path):
    server.file.write_bytes(b"something else")
    with pytest.raises(mv.InputError, match="checksum is wrong"):
        datasets.load("cub")
    assert not list((tmp_path / "cache").rglob("*.mat"))


def test_offline_the_error_says_which_file_to_put_where(server):
    server.shutdown()
    server.server_close()
    with pytest.raises(
        mv.InputError, match=r"abc123/cub.mat .* save it as .*cache.benchmarks.cub.mat"
    ):
        datasets.load("cub")


def test_a_folder_that_is_named_is_the_only_place_looked_in(server, tmp_path, monkeypatch):
    monkeypatch.setenv("MANYVIEW_DATA", str(tmp_path))
    with pytest.raises(mv.InputError, match=r"MANYVIEW_DATA lacks benchmarks/cub\.mat"):
        datasets.load("cub")


def test_the_pinned_checksums_are_those_of_the_real_files(real_data):
    for file, source in datasets._sources().items():
        if "caltech" not in file or (real_data / file).exists():
            assert source.matches((real_data / file).read_bytes())
