"""Many rows are encoded a partition at a time: in bounded memory, and with the same answers."""

import logging
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from samples import shop

import manyview as mv
from manyview.data import matrices
from manyview.encoding import partitions
from manyview.encoding.encoders.text import TextEncoder
from manyview.messages import quietly

N_COLUMNS, N_LEVELS = 6, 30
ENCODED_ROW = 8 * N_COLUMNS * N_LEVELS  # bytes


def categories(n_rows):
    """A table that is thirty times as wide once it is encoded."""
    rng = np.random.default_rng(0)
    levels = [f"level {k}" for k in range(N_LEVELS)]
    columns = {
        f"record:c{j}": pd.Categorical.from_codes(rng.integers(N_LEVELS, size=n_rows), levels)
        for j in range(N_COLUMNS)
    }
    return pd.DataFrame(columns).assign(**{"lab:x": rng.normal(size=n_rows)})


@pytest.fixture(scope="module")
def wide_model():
    X = categories(200)
    with quietly():
        return mv.TrustedClassifier(learners="linear", n_jobs=1, random_state=0).fit(
            X, X["lab:x"] > 0
        )


@pytest.fixture(scope="module")
def model():
    with quietly():
        return mv.TrustedClassifier(learners="linear", random_state=0).fit(*shop())


@pytest.fixture
def divide(monkeypatch):
    """Call it, and a few rows are treated as many. Their chunks are small from the start."""
    monkeypatch.setattr(matrices, "CHUNK_ROWS", 50)

    def divide():
        monkeypatch.setattr(partitions, "MAX_WHOLE_ROWS", 50)
        monkeypatch.setattr(matrices, "LARGE_CELLS", 500)

    return divide


def peak_bytes(method, X):
    tracemalloc.start()
    try:
        method(X)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("method", "batch"), [("predict", None), ("predict", "new"), ("assess", None)]
)
def test_memory_does_not_grow_by_the_encoded_rows(wide_model, method, batch, monkeypatch):
    monkeypatch.setattr(matrices, "CHUNK_ROWS", 250)
    monkeypatch.setattr(matrices, "CHUNK_CELLS", 50_000)
    monkeypatch.setattr(partitions, "MAX_WHOLE_ROWS", 250)
    if batch or method == "assess":  # these need all the rows at once, and keep them on disk
        monkeypatch.setattr(matrices, "LARGE_CELLS", 100_000)
    for sampled in ("engine.doubts.MAX_ROWS", "encoding.batches.alignment.MAX_ROWS"):
        monkeypatch.setattr(f"manyview.{sampled}", 250)
    monkeypatch.setattr("manyview.encoding.batches.effects.MAX_BATCH_ROWS", 250)

    def answer(X):
        with quietly():
            getattr(wide_model, method)(X, batches=batch and [batch] * len(X))

    answer(categories(10))  # which fills the model's caches
    few, many = (peak_bytes(answer, categories(n_rows)) for n_rows in (1000, 4000))
    assert (many - few) / 3000 < ENCODED_ROW / 4


@pytest.mark.filterwarnings("ignore::manyview.ManyviewWarning")
@pytest.mark.parametrize("batches", [None, ["a", "b"] * 80], ids=["no batches", "batches"])
def test_the_answers_are_those_of_the_whole(model, divide, batches):
    X, y = shop(160, seed=1)
    X = X.iloc[np.argsort(y.to_numpy())]  # so that a partition has other shares of the classes
    X.iloc[:60, X.columns.get_loc("review:review")] = None
    X.iloc[100:, X.columns.get_loc("order:price")] *= 1000
    probability = model.predict_proba(X, batches=batches)
    table = model.assess(X, batches=batches).to_frame()
    divide()
    assert all(matrices.is_on_disk(view.values) for view in model.prepare(X).data.views)
    for n_jobs in (1, 3):
        threaded = model.without_records().set_params(n_jobs=n_jobs)
        assert_array_equal(threaded.predict_proba(X, batches=batches), probability)
    assert_frame_equal(model.assess(X, batches=batches).to_frame(), table, check_exact=True)


def test_a_partition_without_any_text_takes_the_form_of_a_dense_embedding(
    model, divide, monkeypatch
):
    def embed(encoder, texts, _):
        return np.ones((len(texts), len(encoder.tfidf.names)), np.float32)

    monkeypatch.setattr(TextEncoder, "__call__", embed)
    X = shop(120, seed=1)[0]
    X.iloc[:60, X.columns.get_loc("review:review")] = None
    expected = model.prepare(X).data.views[-1]
    divide()
    view = model.prepare(X).data.views[-1]
    assert_array_equal(view.present, expected.present)
    assert_array_equal(view.values, expected.values, strict=True)


@pytest.mark.parametrize("method", ["predict", "prepare"])
def test_each_warning_and_notice_is_given_once(model, divide, method, caplog):
    X = shop(160, seed=1)[0]
    X.iloc[[60, 61, 150], X.columns.get_loc("order:bought")] = "soon"
    X.iloc[[0, 70, 140], X.columns.get_loc("order:price")] = -999
    divide()
    with caplog.at_level(logging.INFO, "manyview"), pytest.warns(mv.ManyviewWarning) as warnings:
        getattr(model.without_records().set_params(n_jobs=1), method)(X)
    (warning,) = (str(warning.message) for warning in warnings)
    assert "2 cells that cannot be read as a date" in warning
    assert warning.endswith("(Found in samples 51 to 100, and in later ones.)")
    (notice,) = caplog.messages
    assert "-999 in 3 cells" in notice
