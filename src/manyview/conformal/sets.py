"""Prediction sets and decisions for classes."""

import math
from collections.abc import Callable

import numpy as np
from torch import Tensor

from manyview.conformal.calibration import CalibrationSet
from manyview.conformal.thresholds import (
    acceptance_threshold,
    conformal_quantile,
    rows_for_coverage,
    rows_for_error,
)
from manyview.data.views import Array
from manyview.messages import listing, warn
from manyview.stacking.stacker import ViewScores


def class_thresholds(
    calibration: CalibrationSet,
    predict: Callable[[ViewScores, Tensor], Tensor],
    usable: Array,
    classes: Array,
    coverage: float,
    per_class: bool,
    max_error: float | None,
) -> tuple[Array, Array]:
    """(n, K) the probability that puts a class in a row's set; (n,) the confidence to accept.

    The sets are the least ambiguous ones of Sadinle et al. (2019). Warns where the held-out rows
    are too few. A row without a usable view has every class in its set, and is never accepted.
    """
    to_enter, to_accept = np.zeros((len(usable), len(classes))), np.full(len(usable), np.inf)
    short_classes, fewest, risk = np.zeros(len(classes), bool), math.inf, calibration.risk
    for rows, scores, presence, y in calibration.by_pattern(usable):
        probability, labels = predict(scores, presence).numpy(), y.numpy()
        at_label = probability[np.arange(len(labels)), labels]
        pools = [at_label[labels == k] for k in range(len(classes))] if per_class else [at_label]
        to_enter[rows] = [-conformal_quantile(-pool, coverage) for pool in pools]
        short_classes |= [len(pool) < rows_for_coverage(coverage) for pool in pools]
        fewest = min(fewest, len(labels))
        if max_error is not None:
            wrong = probability.argmax(axis=1) != labels
            to_accept[rows] = acceptance_threshold(probability.max(axis=1), wrong, max_error, risk)

    if short_classes.any():
        warn(
            f"There are too few training samples to support a coverage of {coverage:g}"
            f"{' in each class' * per_class}: it needs {rows_for_coverage(coverage)}. So "
            f"{listing(classes[short_classes])} cannot be ruled out. Ask for less coverage."
        )
    if max_error is not None and fewest < (needed := rows_for_error(max_error, risk)):
        warn(
            f"There are too few training samples to support an error of {max_error:g}: it "
            f"needs {needed} that are independent, and there are {fewest}. So samples are "
            "referred however sure the model is. Allow a larger error."
        )
    return to_enter, to_accept
