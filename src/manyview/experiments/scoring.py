"""From what any method returns to its scores. A user's method is checked here, at the door."""

import numpy as np
from numpy.typing import ArrayLike

from manyview.analysis.agreement import agreement
from manyview.data.matrices import Array
from manyview.data.views import MultiViewData
from manyview.experiments.specs import MethodSpec
from manyview.messages import InputError, listing
from manyview.outcomes.labels import encode_classes


def one_for_each_row(spec: MethodSpec, answers: ArrayLike, n_rows: int) -> Array:
    """Return (n,) classes or clusters. They may come as one column, as CatBoost's do."""
    answers = np.asarray(answers)
    if answers.shape not in ((n_rows,), (n_rows, 1)):
        raise InputError(
            f"{spec.title} returned an array of shape {answers.shape} for {n_rows} samples. It "
            "must return one class or cluster for each."
        )
    return answers.ravel()


def are_right(spec: MethodSpec, predicted: ArrayLike, truth: Array, classes: Array) -> Array:
    """Return (n,) whether each prediction is the true class. It must be one of `classes`."""
    predicted = one_for_each_row(spec, predicted, len(truth))
    if unknown := set(predicted.tolist()) - set(classes.tolist()):
        raise InputError(
            f"{spec.title} predicted {listing(sorted(unknown, key=str))}, but the classes are "
            f"{listing(classes.tolist())}. Its `predict` must return the labels that `fit` was "
            "given, and not their positions."
        )
    return predicted == truth


def cluster_scores(spec: MethodSpec, clusters: ArrayLike, data: MultiViewData) -> dict[str, float]:
    """Return the ACC, NMI and ARI of the clusters against the data's labels."""
    labels = encode_classes(data.y)[1]
    scores = agreement(labels, one_for_each_row(spec, clusters, len(data)))
    return {metric.upper(): value for metric, value in scores.items()}
