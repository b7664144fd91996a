"""Models of every kind, fitted once on numbers, dates, categories and text."""

from functools import cache

import pytest
from samples import outcomes, shop

import manyview as mv
from manyview.messages import quietly

MODELS = {
    "classifier": (mv.TrustedClassifier(learners=["linear", "kernel"]), "classify"),
    "regressor": (mv.TrustedRegressor(learners="trees"), "regress"),
    "survival": (mv.TrustedSurvival(learners="linear"), "survive"),
    "panel-classifier": (mv.PanelClassifier(), "classify"),
    "panel-regressor": (mv.PanelRegressor(), "regress"),
    "panel-survival": (mv.PanelSurvival(), "survive"),
    "clusterer": (mv.ConsensusClusterer(2), "classify"),
    "neural": (mv.GTMCClassifier(epochs=1), "classify"),
}


@cache
def _fitted(name):
    estimator, task = MODELS[name]
    table, labels = shop()
    with quietly():
        return estimator.set_params(random_state=0).fit(table, outcomes(labels)[task])


@pytest.fixture
def fitted():
    return _fitted


@pytest.fixture(params=MODELS)
def model(request):
    return _fitted(request.param)
