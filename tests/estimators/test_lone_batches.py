"""A batch for each sample stops with an error; a few lone samples do not."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import as_table, blobs

import manyview as mv

VIEWS, LABELS = blobs(60)
TABLE = as_table(VIEWS)
BARCODES = np.array([f"AAAC-{i}" for i in range(60)])
PLATES = np.array([f"plate{i // 3}" for i in range(60)])


@pytest.fixture(scope="module")
def model():
    return mv.ConsensusClusterer(3, random_state=0).fit(TABLE, batches=PLATES)


@pytest.mark.parametrize("method", [mv.TrustedClassifier, mv.GTMCClassifier, mv.ConsensusClusterer])
def test_fitting_stops_if_most_samples_are_alone_in_their_batch(method):
    batches = np.where(np.arange(60) < 40, BARCODES, "pool")
    with pytest.raises(mv.InputError, match=r"40 of 60 samples are alone.*barcodes.*`batches`"):
        method().fit(TABLE, LABELS, batches=batches)


def test_a_few_lone_samples_keep_their_values(caplog):
    batches = np.where(np.arange(60) < 5, BARCODES, "pool")
    with caplog.at_level("INFO", "manyview"):
        model = mv.ConsensusClusterer(3, random_state=0).fit(TABLE, batches=batches)
    assert "a batch of one sample cannot show a batch effect" in caplog.text
    for view in model.prepare(TABLE, batches=batches).data.views:
        assert_allclose(view.dense()[:5], VIEWS[view.name][:5], rtol=1e-6)


@pytest.mark.parametrize("name", ["predict", "transform", "assign", "markers"])
def test_predicting_stops_too(model, name):
    with pytest.raises(mv.InputError, match="60 of 60 samples are alone"):
        getattr(model, name)(TABLE, batches=BARCODES)


def test_one_sample_from_each_training_batch_is_corrected_as_usual(model):
    expected = model.transform(TABLE, batches=PLATES)[::3]
    assert_allclose(model.transform(TABLE[::3], batches=PLATES[::3]), expected, atol=1e-5)


@pytest.mark.parametrize("n_samples", [1, 5])
def test_a_handful_of_samples_may_come_from_as_many_new_batches(model, n_samples):
    with pytest.warns(mv.ManyviewWarning, match="not corrected"):
        assert len(model.predict(TABLE[:n_samples], batches=BARCODES[:n_samples])) == n_samples
