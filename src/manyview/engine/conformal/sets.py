"""Prediction sets and decisions for classes."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from manyview.data.matrices import Array
from manyview.engine.conformal.calibration import Calibration, Pattern
from manyview.engine.conformal.shift import shifted_shares
from manyview.engine.conformal.thresholds import (
    Population,
    RiskCurve,
    conformal_quantile,
    rows_for_coverage,
    rows_for_error,
)
from manyview.engine.stacker import ViewScores
from manyview.messages import Message, Option, listing, warn

CLASS_SHARES = "class shares"  # the topic of a warning


@dataclass(frozen=True)
class HeldOutClasses:
    """The (m, K) probabilities and the labels of the held-out rows that speak for one pattern."""

    calibration: Calibration
    pattern: Pattern
    probability: Array
    labels: Array
    populations: list[Population]

    def to_enter(self, coverage: float, per_class: bool) -> Array:
        """Return (K,) the probability that puts each class in a set; -inf if rows are too few.

        These are the least ambiguous sets of Sadinle et al. (2019).
        """
        n_rows, n_classes = self.probability.shape
        doubt = -self.probability[np.arange(n_rows), self.labels]
        pools = self.labels == np.arange(n_classes)[:, None] if per_class else np.ones((1, n_rows))

        def most_doubt(population: Population) -> float:
            level = self.calibration.level(coverage, population, self.calibration.set_margin)
            return conformal_quantile(doubt, population, level)

        by_population = [
            [most_doubt(population.weighted(pool)) for pool in pools]
            for population in self.populations
        ]
        return np.broadcast_to(-np.max(by_population, axis=0), n_classes)

    def to_accept(self, max_error: float) -> float:
        """Return the confidence from which the error is certified in every population, or inf."""
        return max(curve.certify(max_error, self.calibration.risk) for curve in self._curves())

    def why_uncertified(self, max_error: float) -> Message:
        """Say how many rows would be needed, and what error these can support instead."""
        risk, n_subjects = self.calibration.risk, round(self.populations[0].size)
        curve = next(c for c in self._curves() if c.certify(max_error, risk) == math.inf)
        fewest, growth = rows_for_error(max_error, risk), curve.growth_needed(max_error, risk)
        if n_subjects < fewest:
            need = f"it needs {fewest} that are independent at the very least"
        elif growth:
            need = f"it needs about {float(f'{growth * n_subjects:.2g}'):,.0f} like these"
        else:
            need = "the model is seldom that sure, so more of them may not help"
        message = (
            f"There are too few {self.calibration.noun} to support an error of {max_error:g}: "
            f"{need}, and there are {n_subjects:,}. So samples are referred as uncertified, "
            "however sure the model is."
        )
        least = max(curve.supported_error(risk) or math.inf for curve in self._curves())
        if max_error < least < math.inf:
            return Message((message, " They support ", Option("max_error", float(least)), "."))
        return Message((message,))

    def _curves(self) -> list[RiskCurve]:
        confidence, wrong = self.probability.max(axis=1), self.probability.argmax(1) != self.labels
        return [RiskCurve.of(confidence, wrong, population) for population in self.populations]


def held_out_classes(
    calibration: Calibration, predict: Callable[[ViewScores, Array], Array], usable: Array
) -> Iterator[HeldOutClasses]:
    """Yield one for each pattern of (n, V) `usable` that has a view."""
    for pattern in calibration.patterns(usable):
        if pattern.views.any():
            probability, y = predict(pattern.scores, pattern.presence), pattern.y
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
    """Return (n, K) the probability that puts a class in a set, and (n,) that which accepts.

    Warns where the held-out rows are too few, or the classes' shares have shifted. A row without a
    usable view has every class in its set, and is never accepted.
    """
    to_enter, to_accept = np.zeros(probability.shape), np.full(len(probability), np.inf)
    commonest: HeldOutClasses | None = None
    uncertified: HeldOutClasses | None = None
    for held_out in patterns:
        rows = held_out.pattern.rows
        to_enter[rows] = held_out.to_enter(coverage, per_class)
        commonest = _commoner(commonest, held_out)
        if max_error is not None:
            threshold = held_out.to_accept(max_error)
            to_accept[rows] = threshold
            if threshold == math.inf:
                uncertified = _commoner(uncertified, held_out)

    is_never_out = np.isinf(to_enter).any(axis=0)
    if commonest and is_never_out.any():
        among = " in each class" if per_class else ""
        warn(
            f"There are too few {commonest.calibration.noun} to support a coverage of {coverage:g}"
            f"{among}: it needs {rows_for_coverage(coverage)}. So "
            f"{listing(classes[is_never_out])} cannot be ruled out. Ask for less coverage.",
            topic="too few rows for the coverage",
        )
    if uncertified and max_error is not None:
        some = "" if uncertified.pattern.rows.all() else "For the views that some samples have: "
        warn(some, uncertified.why_uncertified(max_error), topic=f"{some}too few rows to accept")
    if commonest and not per_class:
        _warn_of_shift(commonest, probability[commonest.pattern.rows], classes)
    return to_enter, to_accept


def _commoner(first: HeldOutClasses | None, second: HeldOutClasses) -> HeldOutClasses:
    return first if first and first.pattern.rows.sum() >= second.pattern.rows.sum() else second


def _warn_of_shift(held_out: HeldOutClasses, probability: Array, classes: Array) -> None:
    shifts = [
        shifted_shares(held_out.probability, held_out.labels, population, probability)
        for population in held_out.populations
    ]
    shift = shifts[0]
    if shift and all(shifts):
        k = int(np.argmax(shift.new - shift.old))
        warn(
            f"The classes' shares seem to differ from those in training: {str(classes[k])!r} is "
            f"about {shift.new[k]:.0%} of these samples, against {shift.old[k]:.0%}. The "
            "probabilities, the coverage and the error among accepted samples may then be off. ",
            Option("coverage_per_class", True),
            " keeps the coverage whatever the shares.",
            topic=CLASS_SHARES,
        )
