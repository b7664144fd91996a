"""Prediction sets and decisions for classes."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from torch import Tensor

from manyview.data.matrices import Array
from manyview.engine.conformal.calibration import CalibrationSet, Pattern
from manyview.engine.conformal.shift import shifted_shares
from manyview.engine.conformal.thresholds import (
    Population,
    RiskCurve,
    conformal_quantile,
    rows_for_coverage,
    rows_for_error,
)
from manyview.engine.stacker import ViewScores
from manyview.messages import Option, listing, warn

CLASS_SHARES = "class shares"  # the topic of a warning


@dataclass(frozen=True)
class HeldOutClasses:
    """The (m, K) probabilities and the labels of the held-out rows that speak for one pattern."""

    calibration: CalibrationSet
    pattern: Pattern
    probability: Array
    labels: Array
    populations: list[Population]

    def to_enter(self, coverage: float, per_class: bool) -> Array:
        """(K,) the probability that puts each class in a set, or -inf where rows are too few.

        These are the least ambiguous sets of Sadinle et al. (2019).
        """
        n_rows, n_classes = self.probability.shape
        doubt = -self.probability[np.arange(n_rows), self.labels]
        level = partial(self.calibration.level, margin=self.calibration.set_margin)
        pools = self.labels == np.arange(n_classes)[:, None] if per_class else np.ones((1, n_rows))
        found = [
            [
                conformal_quantile(doubt, each, level(coverage, each))
                for each in map(p.weighted, pools)
            ]
            for p in self.populations
        ]
        return np.broadcast_to(-np.max(found, axis=0), n_classes)

    def to_accept(self, max_error: float) -> float:
        """The confidence from which the error is certified in every population; or infinity."""
        return max(curve.certify(max_error, self.calibration.risk) for curve in self._curves())

    def why_uncertified(self, max_error: float) -> str:
        """What these rows can support instead, and how many would be needed."""
        risk, n_subjects = self.calibration.risk, round(self.populations[0].size)
        curve = next(c for c in self._curves() if c.certify(max_error, risk) == math.inf)
        fewest, growth = rows_for_error(max_error, risk), curve.growth_needed(max_error, risk)
        if n_subjects < fewest:
            need = f"it needs {fewest} that are independent at the very least"
        elif growth:
            need = f"it needs about {float(f'{growth * n_subjects:.2g}'):,.0f} like these"
        else:
            need = "the model is seldom that sure, so more of them may not help"
        errors = [each.supported_error(risk) for each in self._curves()]
        least = max(error or math.inf for error in errors)
        advice = f" They support --max-error {least:g}." if max_error < least < math.inf else ""
        return (
            f"There are too few {self.calibration.noun} to support an error of {max_error:g}: "
            f"{need}, and there are {n_subjects:,}. So samples are referred as uncertified, "
            f"however sure the model is.{advice}"
        )

    def _curves(self) -> list[RiskCurve]:
        confidence, wrong = self.probability.max(axis=1), self.probability.argmax(1) != self.labels
        return [RiskCurve.of(confidence, wrong, each) for each in self.populations]


def held_out_classes(
    calibration: CalibrationSet, predict: Callable[[ViewScores, Tensor], Tensor], usable: Array
) -> Iterator[HeldOutClasses]:
    """One for each pattern of (n, V) `usable` that has a view."""
    for pattern in calibration.patterns(usable):
        if pattern.views.any():
            probability, y = predict(pattern.scores, pattern.presence).numpy(), pattern.y.numpy()
            populations = calibration.populations(pattern, -probability[np.arange(len(y)), y])
            yield HeldOutClasses(calibration, pattern, probability, y, populations)


def class_thresholds(
    patterns: Iterator[HeldOutClasses],
    probability: Array,
    classes: Array,
    coverage: float,
    per_class: bool,
    max_error: float | None,
) -> tuple[Array, Array]:
    """(n, K) the probability that puts a class in a row's set; (n,) the confidence to accept.

    Warns where the held-out rows are too few, or the classes' shares have shifted. A row without a
    usable view has every class in its set, and is never accepted.
    """
    to_enter, to_accept = np.zeros(probability.shape), np.full(len(probability), np.inf)
    commonest: HeldOutClasses | None = None
    uncertified: HeldOutClasses | None = None
    for held in patterns:
        rows = held.pattern.rows
        to_enter[rows] = held.to_enter(coverage, per_class)
        commonest = _commoner(commonest, held)
        if max_error is not None:
            to_accept[rows] = threshold = held.to_accept(max_error)
            uncertified = _commoner(uncertified, held) if threshold == math.inf else uncertified

    if commonest and (short := np.isinf(to_enter).any(axis=0)).any():
        warn(
            f"There are too few {commonest.calibration.noun} to support a coverage of {coverage:g}"
            f"{' in each class' * per_class}: it needs {rows_for_coverage(coverage)}. So "
            f"{listing(classes[short])} cannot be ruled out. Ask for less coverage."
        )
    if uncertified and max_error is not None:
        some = "" if uncertified.pattern.rows.all() else "For the views that some samples have: "
        warn(some + uncertified.why_uncertified(max_error))
    if commonest and not per_class:
        _warn_of_shift(commonest, probability[commonest.pattern.rows], classes)
    return to_enter, to_accept


def _commoner(first: HeldOutClasses | None, second: HeldOutClasses) -> HeldOutClasses:
    return first if first and first.pattern.rows.sum() >= second.pattern.rows.sum() else second


def _warn_of_shift(held: HeldOutClasses, probability: Array, classes: Array) -> None:
    shifts = [
        shifted_shares(held.probability, held.labels, p, probability) for p in held.populations
    ]
    if all(shifts) and (shift := shifts[0]):
        k = int(np.argmax(shift.new - shift.old))
        warn(
            f"The classes' shares seem to differ from those in training: {str(classes[k])!r} is "
            f"about {shift.new[k]:.0%} of these samples, against {shift.old[k]:.0%}. The "
            "probabilities, the coverage and the error among accepted samples may then be off. ",
            Option("coverage_per_class", True),
            " keeps the coverage whatever the shares.",
            topic=CLASS_SHARES,
        )
