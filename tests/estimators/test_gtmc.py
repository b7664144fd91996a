import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from reference import gtmc as plain
from samples import blobs
from torch.testing import assert_close

import manyview as mv
from manyview.layers.gtmc import GTMCNetwork
from manyview.nn.batches import Batch
from manyview.nn.loop import TrainState

VIEWS, LABELS = blobs()
FORMS = [(True, "released"), (True, "printed"), (False, "released"), (True, None)]


def network_and_batch(widths, intra_view, attention, size=8):
    generator = torch.Generator().manual_seed(0)
    weights = {"gamma": 0.7, "delta": 1.3, "eta": 0.1}
    network = GTMCNetwork(
        widths, 4, size, intra_view=intra_view, attention=attention, **weights, generator=generator
    )
    for parameter in network.double().eval().parameters():
        parameter.data += 0.2 * torch.randn(parameter.shape, generator=generator)
    views = [torch.randn(11, width, generator=generator).double() for width in widths]
    return network, Batch(views, torch.ones(len(widths), 11).double(), labels=torch.arange(11) % 4)


@pytest.mark.parametrize(
    ("widths", "size"), [([5], 8), ([5, 3], 8), ([5, 3, 7, 2], 8), ([5, 3], 30)]
)
@pytest.mark.parametrize(("intra_view", "attention"), FORMS)
def test_the_tuned_loss_is_the_papers_in_value_and_gradient(widths, size, intra_view, attention):
    """With more features than rows, the matrix products are taken in another order."""
    network, batch = network_and_batch(widths, intra_view, attention, size)
    tuned = network.loss(batch, TrainState(0.06, torch.Generator()))
    expected = plain.loss(network, batch.views, batch.labels, kl_weight=0.6)
    assert_close(
        tuned, dict.fromkeys(tuned, torch.zeros(()).double()) | expected, atol=5e-6, rtol=0
    )
    gradients = [
        torch.autograd.grad(sum(terms.values()), network.parameters(), materialize_grads=True)
        for terms in (tuned, expected)
    ]
    assert_close(*gradients, atol=5e-6, rtol=0)


@pytest.mark.parametrize(("intra_view", "attention"), FORMS)
def test_an_absent_view_reaches_no_loss_term(intra_view, attention):
    network, batch = network_and_batch([5, 3, 7], intra_view, attention)
    batch.presence[1, :6] = 0
    before = network.loss(batch, TrainState(1.0, torch.Generator()))
    batch.views[1][:6] = 50.0
    assert_close(network.loss(batch, TrainState(1.0, torch.Generator())), before)


@pytest.mark.parametrize(("intra_view", "attention"), FORMS)
def test_every_form_learns_with_views_missing_in_training(intra_view, attention):
    views = {name: frame.drop(frame.index[v::4]) for v, (name, frame) in enumerate(VIEWS.items())}
    model = mv.GTMCClassifier(intra_view=intra_view, attention=attention, epochs=60, random_state=0)
    assert model.fit(views, LABELS).score(VIEWS, LABELS) > 0.95


@pytest.fixture(scope="module")
def model():
    return mv.GTMCClassifier(epochs=150, random_state=0).fit(VIEWS, LABELS)


def test_the_assessment_is_consistent(model):
    result = model.assess(VIEWS)
    assert result.views.tolist() == list(VIEWS)
    assert_array_equal(result.samples, LABELS.index)
    assert_array_equal(result.prediction, model.predict(VIEWS))
    assert_allclose(result.probability, model.predict_proba(VIEWS))
    assert_allclose(result.belief.sum(axis=1) + result.uncertainty, 1)
    assert_allclose(result.view_probability.sum(axis=2), 1)
    assert_allclose(result.view_conflict, result.view_conflict.transpose(0, 2, 1))
    assert list(result.to_frame())[:6] == [
        *("sample", "prediction", "confidence", "uncertainty", "conflict", "suspect_view")
    ]


@pytest.mark.parametrize("name", list(VIEWS))
def test_a_swapped_view_is_in_conflict_and_the_least_reliable(model, name):
    swapped = VIEWS | {name: VIEWS[name].set_axis(np.roll(LABELS.index, 1)).loc[LABELS.index]}
    result = model.assess(swapped)
    assert result.conflict.mean() > 3 * model.assess(VIEWS).conflict.mean()
    assert np.mean(result.views[result.view_reliability.argmin(axis=1)] == name) > 0.8


def test_a_garbage_view_counts_as_missing_and_is_the_suspect(model):
    result = model.assess(VIEWS | {"rna": VIEWS["rna"] * 1e8})
    without = model.predict_proba({name: VIEWS[name] for name in ("protein", "clinic")})
    assert_allclose(result.probability, without, atol=1e-9)
    assert set(result.suspect_view) == {"rna"}
    assert_allclose(result.view_uncertainty[:, 0], 1)


def test_without_the_discount_garbage_makes_the_papers_model_more_sure(model):
    garbage = {name: frame * 1000 for name, frame in VIEWS.items()}
    paper = mv.GTMCClassifier(epochs=150, discount_unfamiliar=False, random_state=0)
    paper.fit(VIEWS, LABELS)
    assert paper.assess(garbage).uncertainty.mean() < paper.assess(VIEWS).uncertainty.mean()
    assert_allclose(model.assess(garbage).uncertainty, 1)
