"""What differs between evaluating classes, numbers and survival."""

from sklearn.base import BaseEstimator, is_classifier, is_regressor

from manyview.analysis.tasks.base import AnyTask
from manyview.analysis.tasks.classes import Classification
from manyview.analysis.tasks.numbers import Regression
from manyview.analysis.tasks.survival import SurvivalAnalysis
from manyview.data.views import Labels
from manyview.estimators.base import MultiViewEstimator
from manyview.estimators.supervised import SupervisedEstimator
from manyview.messages import InputError

TASKS: tuple[type[AnyTask], ...] = (Classification, Regression, SurvivalAnalysis)
DEFAULT_COVERAGE = 0.9  # for a model that promises none


def task_of(model: object, labels: Labels) -> type[AnyTask]:
    """Return a model's task. scikit-learn has no tag for survival, so there the labels tell."""
    if isinstance(model, SupervisedEstimator):
        return next(task for task in TASKS if task.adapter.target_type is model.target_type)
    if isinstance(model, BaseEstimator) and not isinstance(model, MultiViewEstimator):
        if is_classifier(model):
            return Classification
        if is_regressor(model):
            return Regression
        if labels.ndim == 2:
            return SurvivalAnalysis
    raise InputError(
        "`evaluate` takes a classifier, a regressor or a survival model, such as "
        f"TrustedClassifier(), not {model!r}."
    )


def coverage_of(model: BaseEstimator) -> float:
    """Return the coverage at which a model's sets or intervals are judged."""
    return model.get_params().get("coverage", DEFAULT_COVERAGE)
