"""What differs between evaluating classes, numbers and survival."""

from typing import Any

from sklearn.base import BaseEstimator, is_classifier, is_regressor

from manyview.analysis.tasks.base import Task
from manyview.analysis.tasks.classes import Classification
from manyview.analysis.tasks.numbers import Regression
from manyview.analysis.tasks.survival import SurvivalAnalysis
from manyview.data.views import Labels
from manyview.estimators.clusterer import MultiViewClusterer
from manyview.estimators.trusted import TrustedSurvival
from manyview.messages import InputError


def task_of(model: Any, labels: Labels) -> type[Task]:
    """By the kind of model. scikit-learn has no tag for survival, so there the labels tell."""
    if isinstance(model, BaseEstimator) and not isinstance(model, MultiViewClusterer):
        if is_classifier(model):
            return Classification
        if is_regressor(model):
            return Regression
        if isinstance(model, TrustedSurvival) or labels.ndim == 2:
            return SurvivalAnalysis
    raise InputError(
        "`evaluate` takes a classifier, a regressor or a survival model, such as "
        f"TrustedClassifier(), not {model!r}."
    )
