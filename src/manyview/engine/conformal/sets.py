"""Prediction sets and decisions for classes."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal, Self, TypeAlias

import numpy as np

from manyview.data.matrices import Array
from manyview.engine.conformal.calibration import Calibration, Pattern
from manyview.engine.conformal.class_shares import Shift, shifted_shares
from manyview.engine.conformal.thresholds import (
    Population,
    RiskCurve,
    conformal_quantile,
    rows_for_coverage,
    rows_for_error,
)
from manyview.engine.conformal.typicality import UsualSupport, support
from manyview.memo import Memo
from manyview.messages import Message, Option, listing, warn

CLASS_SHARES = "class shares"  # the topic of a warning
TAIL_ROWS = 4  # the worst held-out rows, whose spacing says how much worse a new one may be
OWN_THRESHOLD = 2  # times the fewest rows that support the coverage, from which a class has one
REMEMBERED_THRESHOLDS = 16  # for one pattern of views, as a caller may change the promises

PerClass: TypeAlias = bool | Literal["auto"]


@dataclass(frozen=True)
class HeldOutClasses:
    """The (m, K) probabilities and the labels of the held-out rows that speak for one pattern."""

    calibration: Calibration
    probability: Array
    labels: Array
    populations: list[Population]
    usual_support: UsualSupport
    _thresholds: Memo[Any] = field(default_factory=partial(Memo, REMEMBERED_THRESHOLDS), init=False)

    @classmethod
    def of(
        cls, calibration: Calibration, pattern: Pattern, probability: Array, subsets: Array
    ) -> Self:
        """Gather a pattern's rows, given their `probability` and the fusion's `subsets`."""
        labels = pattern.y
        populations = calibration.populations(pattern, -probability[np.arange(len(labels)), labels])
        is_right = probability.argmax(axis=1) == labels
        supports = support(pattern.scores, pattern.presence, subsets, labels)
        usual = UsualSupport.of(supports[is_right], labels[is_right], probability.shape[1])
        return cls(calibration, probability, labels, populations, usual)

    def to_enter(self, coverage: float, per_class: PerClass) -> Array:
        """Return (K,) the probability that puts each class in a set; -inf if rows are too few.

        These are the least ambiguous sets of Sadinle et al. (2019). With `auto`, the classes that
        have too few rows for a threshold of their own share one (Ding et al., 2023).
        """
        compute = partial(self._to_enter, coverage, per_class)
        return self._thresholds.get(("enter", coverage, per_class), compute)

    def _to_enter(self, coverage: float, per_class: PerClass) -> Array:
        n_rows, n_classes = self.probability.shape
        doubt = -self.probability[np.arange(n_rows), self.labels]

        # Among many classes, the chance errors of their thresholds even out.
        margin = self.calibration.set_margin * (min(2 / n_classes**0.5, 1) if per_class else 1)

        def most_doubt(classes: Array) -> float:
            by_population = []
            for population in self.populations:
                pool = population.weighted(classes[self.labels])
                share = min(pool.size / max(population.size, 1), 1)
                level = self.calibration.level(coverage, pool, margin, share)
                most = conformal_quantile(doubt, pool, level)
                if level >= pool.size / (pool.size + 1):  # the margin asks for more than the worst
                    most += _tail_step(doubt[pool.weights > 0])
                by_population.append(most)
            return max(by_population)

        every_class = np.ones(n_classes, bool)
        if not per_class:
            return np.full(n_classes, -most_doubt(every_class))
        singly = np.eye(n_classes, dtype=bool)
        is_small = ~every_class
        if per_class == "auto":
            sizes = [self.populations[0].weighted(self.labels == k).size for k in range(n_classes)]
            is_small = np.round(sizes) < OWN_THRESHOLD * rows_for_coverage(coverage)
        most = np.zeros(n_classes)
        most[~is_small] = [most_doubt(one) for one in singly[~is_small]]
        if is_small.any():
            pooled = most_doubt(is_small)
            if pooled == math.inf:  # too few even together: each of them is to be in its set
                pooled = doubt[is_small[self.labels]].max(initial=most_doubt(every_class))
            most[is_small] = pooled
        return -most

    def allowing_for(self, shift: Shift) -> Self:
        """Return the same, whose promises must also hold at the classes' new shares."""
        ratios = (shift.new / shift.old.clip(1e-9))[self.labels]
        return replace(self, populations=[*self.populations, self.populations[0].weighted(ratios)])

    def shift_in(self, probability: Array) -> Shift | None:
        """Return the classes' shares among new rows, if they differ from every population's."""
        shifts = [
            shifted_shares(self.probability, self.labels, population, probability)
            for population in self.populations
        ]
        return shifts[0] if all(shifts) else None

    def to_accept(self, max_error: float) -> float:
        """Return the confidence from which the error is certified in every population, or inf."""

        def certified() -> float:
            return max(curve.certify(max_error, self.calibration.risk) for curve in self._curves())

        return self._thresholds.get(("accept", max_error), certified)

    def why_uncertified(self, max_error: float) -> Message:
        """Say how many rows would be needed, and what error these can support instead."""
        return self._thresholds.get(("why", max_error), partial(self._why_uncertified, max_error))

    def _why_uncertified(self, max_error: float) -> Message:
        risk = self.calibration.risk
        n_subjects = round(self.populations[0].size)
        curve = next(c for c in self._curves() if c.certify(max_error, risk) == math.inf)
        fewest = rows_for_error(max_error, risk)
        growth = curve.growth_needed(max_error, risk)
        if n_subjects < fewest:
            need = f"it needs {fewest} that are independent at the very least"
        elif growth:
            rounded = float(f"{growth * n_subjects:.2g}")
            need = f"it needs about {rounded:,.0f} like these"
        else:
            need = "the model is seldom that sure, so more of them may not help"
        message = (
            f"There are too few {self.calibration.noun} to support an error of {max_error:g}: "
            f"{need}, and there are {n_subjects:,}. So such samples are referred, however sure "
            "the model is."
        )
        least = max(curve.supported_error(risk) or math.inf for curve in self._curves())
        if max_error < least < math.inf:
            return Message((message, " They support ", Option("max_error", float(least)), "."))
        return Message((message,))

    def _curves(self) -> list[RiskCurve]:
        confidence = self.probability.max(axis=1)
        wrong = self.probability.argmax(axis=1) != self.labels
        return [RiskCurve.of(confidence, wrong, population) for population in self.populations]


def _tail_step(values: Array) -> float:
    """Return how far a new greatest value is expected to pass these, in an exponential tail."""
    top = np.sort(values)[-TAIL_ROWS:]
    return float(np.mean(top[1:] - top[0])) if len(top) > 1 else 0.0


@dataclass(frozen=True)
class Thresholds:
    """What the held-out rows ask of each of n new rows.

    Attributes:
        to_enter: (n, K) the probability that puts each class in a row's set.
        to_accept: (n,) the confidence from which the error is certified.
        is_atypical: (n,) whether the row is unlike the training rows of its predicted class.
    """

    to_enter: Array
    to_accept: Array
    is_atypical: Array


def class_thresholds(
    pools: Iterable[tuple[Array, HeldOutClasses]],
    probability: Array,
    supports: Array,
    classes: Array,
    coverage: float,
    per_class: PerClass,
    max_error: float | None,
) -> Thresholds:
    """Calibrate each row's set and decision, on the held-out rows that speak for it.

    Each of the `pools` is a mask of new rows, with those held-out rows.

    Warns where those are too few, or the classes' shares have shifted. A row without a usable view
    has every class in its set, and is never accepted.
    """
    to_enter = np.zeros(probability.shape)
    to_accept = np.full(len(probability), np.inf)
    is_atypical = np.zeros(len(probability), bool)
    # Warnings speak of the largest pool, and of the largest that is uncertified.
    commonest: HeldOutClasses | None = None
    uncertified: HeldOutClasses | None = None
    commonest_shift = None
    n_commonest = n_uncertified = 0
    for rows, held_out in pools:
        n_rows = int(rows.sum())
        shift = held_out.shift_in(probability[rows])
        strictest = held_out.allowing_for(shift) if shift else held_out
        # Thresholds for each class hold whatever the shares.
        to_enter[rows] = (held_out if per_class else strictest).to_enter(coverage, per_class)
        if n_rows > n_commonest:
            commonest, commonest_shift, n_commonest = held_out, shift, n_rows
        if max_error is not None:
            predicted = probability[rows].argmax(axis=1)
            is_atypical[rows] = held_out.usual_support.are_atypical(supports[rows], predicted)
            threshold = strictest.to_accept(max_error)
            to_accept[rows] = threshold
            if threshold == math.inf and n_rows > n_uncertified:
                uncertified, n_uncertified = strictest, n_rows

    is_never_out = np.isinf(to_enter).any(axis=0)
    if commonest and is_never_out.any():
        among = " in each class" if per_class is True else ""
        warn(
            f"There are too few {commonest.calibration.noun} to support a coverage of {coverage:g}"
            f"{among}: it needs {rows_for_coverage(coverage)}. So "
            f"{listing(classes[is_never_out])} cannot be ruled out. Ask for less coverage.",
            topic="too few rows for the coverage",
        )
    if uncertified and max_error is not None:
        _warn_of_uncertified(uncertified, max_error, n_uncertified, len(probability))
    if commonest_shift:
        _warn_of_shift(commonest_shift, classes)
    return Thresholds(to_enter, to_accept, is_atypical)


def _warn_of_uncertified(
    held_out: HeldOutClasses, max_error: float, n_uncertified: int, n_rows: int
) -> None:
    reason = held_out.why_uncertified(max_error)
    if n_uncertified == n_rows:
        warn(reason, topic="too few rows to accept")
        return
    some = f"For the views that {n_uncertified:,} of the {n_rows:,} samples have: "
    warn(some, reason, topic="too few rows to accept some")


def _warn_of_shift(shift: Shift, classes: Array) -> None:
    k = int(np.argmax(shift.new - shift.old))
    warn(
        f"The classes' shares seem to differ from those in training: {str(classes[k])!r} is about "
        f"{shift.new[k]:.0%} of these samples, against {shift.old[k]:.0%}. Sets and decisions "
        "allow for that. The probabilities are still those for the shares in training.",
        topic=CLASS_SHARES,
    )
