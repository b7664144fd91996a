from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.random import RandomState
from numpy.testing import assert_allclose, assert_array_equal
from samples import blobs

import manyview as mv
from manyview.estimators.checkpoints import Checkpoint

VIEWS, LABELS = blobs()
FORMS = [(True, "released"), (True, "printed"), (False, "released"), (True, None)]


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


def test_the_classifier_answers_as_its_public_head_does():
    model = mv.GTMCClassifier(scaling="none", discount_unfamiliar=False, epochs=5)
    head = model.fit(VIEWS, LABELS).network_.head
    assert type(head) is mv.layers.HierarchicalFusion
    output = head([torch.tensor(VIEWS[name].to_numpy()) for name in sorted(VIEWS)])
    assert_allclose(model.predict_proba(VIEWS), output.probability, atol=1e-6)


def test_a_fit_that_a_random_state_seeded_resumes(tmp_path):
    first, second = (mv.GTMCClassifier(epochs=2, random_state=RandomState(0)) for _ in range(2))

    def fit_and_stop():
        with mv.checkpoints(tmp_path / "kept", every=0):
            first.fit(VIEWS, LABELS)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit_and_stop()
    assert (tmp_path / "kept").exists()
    with mv.checkpoints(tmp_path / "kept", resume=True):
        second.fit(VIEWS, LABELS)
    assert_array_equal(second.predict_proba(VIEWS), first.predict_proba(VIEWS))


def test_a_checkpoint_of_format_2_resumes_to_the_same_model(tmp_path, monkeypatch):
    """Its weights lack the prefix `head.`, and it has a buffer that is gone."""

    def as_format_2(arrays):
        return {name.removeprefix("head."): values for name, values in arrays.items()}

    def offer(checkpoint, take):
        now = take()
        if now.best:
            tensors = as_format_2(now.tensors) | {"pairs": np.zeros((6, 9))}
            keep(checkpoint, lambda: replace(now, tensors=tensors, best=as_format_2(now.best)))
            raise KeyboardInterrupt

    keep, model = Checkpoint.offer, mv.GTMCClassifier(epochs=6, random_state=0)
    with monkeypatch.context() as patch:
        patch.setattr(Checkpoint, "offer", offer)
        patch.setattr("manyview.persistence.model_file.FORMAT", 2)
        with pytest.raises(KeyboardInterrupt), mv.checkpoints(tmp_path / "kept", every=0):
            model.fit(VIEWS, LABELS)
    with mv.checkpoints(tmp_path / "kept", resume=True):
        resumed = model.fit(VIEWS, LABELS).predict_proba(VIEWS)
    assert_array_equal(resumed, model.fit(VIEWS, LABELS).predict_proba(VIEWS))
