"""Numbers as an outcome."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import autograd.numpy as anp
import numpy as np
from scipy import stats

from manyview.arrays import Values, cast, column
from manyview.data.matrices import Array
from manyview.data.views import Labels
from manyview.messages import InputError, counted, notify, rounded
from manyview.outcomes.base import Misfit, Objective, Outcome, Target
from manyview.outcomes.gaussian import MAX_LOG_PRECISION, Gaussian
from manyview.outcomes.labels import as_numbers, single_labels

# Within this skewness and excess kurtosis, least squares on the values does well.
MAX_SKEWNESS = 1.0
MAX_KURTOSIS = 3.0
FENCE_REACH = 3.0  # times the range of the bulk, on the compressed scale: beyond lie only slips
MOST_SLIPS = 2  # on one side
TAIL_DEGREES = 3.0  # of freedom, of the t distribution that such an outcome is more like


@dataclass(frozen=True, eq=False)
class NumberTarget(Target):
    """`values` are finite numbers. The strata are their thirds."""

    task = "regress"
    noun = "a number"
    too_little = "only one value"

    @staticmethod
    def check_kind(labels: Labels) -> Labels:
        return single_labels(labels)

    @classmethod
    def of(cls, labels: Labels) -> Self:
        return cls(as_numbers(labels))

    @cached_property
    def strata(self) -> Array:
        return (3 * (stats.rankdata(self.values) - 0.5) / len(self)).astype(int)

    @property
    def strata_names(self) -> Array:
        return np.array(["low", "middle", "high"], dtype=object)

    def can_learn(self, rows: Array) -> bool:
        return len(np.unique(self.values[rows])) > 1

    def require_learnable(self) -> None:
        if np.ptp(self.values) == 0:
            raise InputError(
                f"The label is {self.values[0]:g} in all of {counted(len(self), 'sample')}, so "
                "there is nothing to predict."
            )

    def fit_outcome(self) -> "Numbers":
        return Numbers.fit(self.values, self.weights)

    def encode(self, outcome: Outcome) -> Array:
        assert isinstance(outcome, NumberOutcome)
        return outcome.encode(self.values)

    def score(self, predicted: Array) -> float:
        """Return R²."""
        from sklearn.metrics import r2_score  # slow to import, and reading files does not need it

        return float(r2_score(self.values, predicted, sample_weight=self.weights))

    def as_y(self) -> Array:
        return self.values

    def columns(self, rows: Array) -> dict[str, Array]:
        return {"label": self.values[rows]}

    def describe(self) -> str:
        return f"values from {rounded(self.values.min(), 4)} to {rounded(self.values.max(), 4)}"


class NumberOutcome(Gaussian):
    """`y` is z, an increasing function of the value."""

    @abstractmethod
    def encode(self, values: Array) -> Array: ...

    @abstractmethod
    def decode(self, z: Array) -> Array: ...


@dataclass(frozen=True, eq=False)
class Compression:
    """t = asinh((z - origin) / unit), which shortens long tails (Burbidge et al., 1988).

    For an amount that is never negative it is nearly the logarithm, on which effects that multiply
    add up. Learners fit it beside z itself, and the stacker weighs the two.

    Attributes:
        mean, spread, low, high: of t among the training rows.
        degrees: of freedom, of the t distribution by which disagreements are judged.
    """

    origin: float
    unit: float
    mean: float
    spread: float
    low: float
    high: float
    degrees: float = TAIL_DEGREES

    @classmethod
    def fit(cls, z: Array, origin: float, unit: float) -> Self:
        t = np.arcsinh((z - origin) / unit)
        return cls(origin, unit, float(t.mean()), float(t.std()), float(t.min()), float(t.max()))

    def __call__(self, z: Array) -> Array:
        """Return t, standardised."""
        return (np.arcsinh((z - self.origin) / self.unit) - self.mean) / self.spread

    def invert(self, standardised: Values) -> Values:
        """Return z within the training range, beyond which a small error would grow hugely."""
        t = anp.clip(self.mean + self.spread * standardised, self.low, self.high)
        return self.origin + self.unit * anp.sinh(t)


@dataclass(frozen=True, eq=False)
class Numbers(NumberOutcome):
    """z = (value - mean) / scale, so that least squares gives the conditional mean of the value.

    Attributes:
        limits: of z. A training value beyond them is wild on any scale, and counts as lying there.
        terciles: of z.
        floor: 0 for a skewed amount that is never negative; else -∞.
        compression: for a skewed or heavy-tailed outcome.
    """

    n_predictors = 1
    n_intercepts = 2

    mean: float
    scale: float
    limits: tuple[float, float]
    terciles: Array
    floor: float
    compression: Compression | None

    @classmethod
    def fit(cls, values: Array, weights: Array | None = None) -> Self:
        size = np.abs(values).max()  # in units of which no square overflows
        values = values / size
        z = stats.zscore(values)
        skewness = np.mean(z**3)
        is_tailed = abs(skewness) > MAX_SKEWNESS or np.mean(z**4) - 3 > MAX_KURTOSIS
        is_amount = values.min() >= 0 and skewness > MAX_SKEWNESS
        origin, unit = _compression_scale(values, is_amount)
        fences = _fences(values, origin, unit) if is_tailed else np.array([-np.inf, np.inf])

        wild = values[(values < fences[0]) | (values > fences[1])]
        if len(wild):
            notify(
                f"The label is wild in {counted(len(wild), 'sample')}: {wild[0] * size:.4g} counts "
                f"as {wild.clip(*fences)[0] * size:.4g}. Check it against its source."
            )
        values = values.clip(*fences)
        mean = np.average(values, weights=weights)
        scale = math.sqrt(np.average((values - mean) ** 2, weights=weights))
        z = (values - mean) / scale
        low, high = ((fences - mean) / scale).tolist()
        compression = Compression.fit(z, float((origin - mean) / scale), unit / scale)
        return cls(
            mean=float(mean * size),
            scale=float(scale * size),
            limits=(low, high),
            terciles=np.quantile(z, [1 / 3, 2 / 3]).astype(np.float32),
            floor=0.0 if is_amount else -math.inf,
            compression=compression if is_tailed else None,
        )

    def encode(self, values: Array) -> Array:
        return ((values - self.mean) / self.scale).clip(-1e30, 1e30).astype(np.float32)

    def decode(self, z: Array) -> Array:
        return np.maximum(self.mean + self.scale * np.asarray(z, float), self.floor)

    def predict(self, scores: Array) -> Array:
        return self.decode(self.moments(scores)[0])

    def strata(self, y: Values) -> Array:
        return np.digitize(y, self.terciles, right=True)

    def targets(self, y: Array) -> Array:
        z = y.clip(*self.limits)[:, None]
        return z if self.compression is None else np.hstack([z, self.compression(z)])

    def contrasts(self, y: Array) -> Array:
        return self.targets(y)[:, -1:]

    def from_estimates(self, estimates: Values) -> Values:
        if self.compression is None:
            return super().from_estimates(estimates)
        readings = column(estimates, 0), self.compression.invert(column(estimates, 1))
        return anp.concatenate([anp.reshape(reading, (-1, 1, 1)) for reading in readings], 1)

    def agreement(self, first: Values, second: Values) -> Values:
        """Return the normal log Bayes factor, damped in a long tail, where views differ by more."""
        normal = super().agreement(first, second)
        if self.compression is None:
            return normal
        squares = anp.square(self.moments(first)[0]) + anp.square(self.moments(second)[0])
        return normal / (1 + squares / self.compression.degrees)

    def objective(self, y: Array, weights: Array, smoothing: float = 0.0) -> Objective:
        """Return the normal log loss, unsmoothed: to discount large values would lower the mean."""
        z = y.clip(*self.limits).astype(float)
        least_square = math.exp(-MAX_LOG_PRECISION)

        def misfit(predictor: Array, intercept: Array) -> Misfit:
            offset, log_precision = intercept
            residual = predictor[:, 0] + offset - z
            precision = math.exp(min(log_precision, 2 * MAX_LOG_PRECISION))
            squares = precision * weights @ (residual**2 + least_square)
            slopes = precision * weights * residual
            by_intercept = np.array([slopes.sum(), (squares - weights.sum()) / 2])
            loss = (squares - log_precision * weights.sum()) / 2
            return Misfit(float(loss), cast(slopes[:, None], predictor), by_intercept)

        return misfit

    def _log_likelihood(self, mean: Values, deviation: Values, y: Values) -> Values:
        residual = (y.clip(*self.limits) - mean) / deviation
        return -(residual**2) / 2 - anp.log(deviation)


def _compression_scale(values: Array, is_amount: bool) -> tuple[float, float]:
    """Return the origin, and the distance from it up to which values are left nearly linear."""
    if is_amount:
        return 0.0, float(np.quantile(values[values > 0], 0.05)) / 2
    median = float(np.median(values))
    distances = np.abs(values - median)
    return median, 2 * float(np.median(distances[distances > 0]))


def _fences(values: Array, origin: float, unit: float) -> Array:
    """Return the limits of the values that are ordinary once compressed, as a log-normal's are.

    Where more than a few values lie beyond one, they are a group of their own, and it is dropped.
    """
    compressed = np.unique(np.arcsinh((values - origin) / unit))
    low, high = np.quantile(compressed, [0.1, 0.9])
    reach = FENCE_REACH * (high - low)
    with np.errstate(over="ignore"):  # a fence may lie at infinity
        low, high = origin + unit * np.sinh([low - reach, high + reach])
    are_few = np.array([np.sum(values < low), np.sum(values > high)]) <= MOST_SLIPS
    return np.where(are_few, [low, high], [-np.inf, np.inf])
