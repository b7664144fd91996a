"""What differs between evaluating classes, numbers and survival."""

from typing import Any

from sklearn.base import BaseEstimator, is_classifier, is_regressor

from manyview.data.views import Labels
from manyview.evaluation.tasks.base import Task
from manyview.evaluation.tasks.classes import Classification
from manyview.evaluation.tasks.numbers import Regression
from manyview.evaluation.tasks.survival import SurvivalAnalysis
from manyview.messages import InputError
from manyview.models.clusterer import MultiViewClusterer
from manyview.models.trusted import TrustedSurvival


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
