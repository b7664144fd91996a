"""Numbers as an outcome."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import interpolate, special, stats

from manyview.arrays import Values, library_of
from manyview.data.matrices import Array
from manyview.data.views import Labels
from manyview.messages import InputError, counted
from manyview.outcomes.base import Outcome, Target
from manyview.outcomes.gaussian import Gaussian
from manyview.outcomes.labels import as_numbers, single_labels

MAX_SKEWNESS, MAX_KURTOSIS = 1.0, 3.0  # within these, least squares on the values does well
N_KNOTS = 17  # follow a long tail, and smooth over the chance in the order statistics
LAST_KNOT = 0.005  # or the second most extreme value, so that one wild value bends nothing
N_NODES = 64  # equally likely values of z, over which the outcome is averaged
MAX_Z = 4.0  # a normal outcome stays within this, so anything beyond is an outlier
TERCILE = 0.43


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
        return Numbers.fit(self.values)

    def encode(self, outcome: Outcome) -> Array:
        assert isinstance(outcome, Numbers)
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
        return f"values from {self.values.min():.4g} to {self.values.max():.4g}"


@dataclass(frozen=True, eq=False)
class Numbers(Gaussian):
    """`y` is z = g(value), for an increasing g that is linear between knots and beyond them.

    For most outcomes, g only standardises. For a skewed or heavy-tailed one it gives normal scores,
    Φ⁻¹ of the value's quantile (van der Waerden, 1952).

    Attributes:
        values, normal: the knots, in the outcome's units and as z.
        nodes: standard normal quantiles, for the mean.
    """

    values: Array
    normal: Array
    nodes: Array

    @classmethod
    def fit(cls, values: Array) -> Self:
        nodes = special.ndtri((np.arange(N_NODES) + 0.5) / N_NODES)
        scale = np.abs(values).max()  # so that no square overflows
        mean, deviation = values.mean(), (values / scale).std() * scale
        z = (values - mean) / deviation
        if abs(np.mean(z**3)) > MAX_SKEWNESS or np.mean(z**4) - 3 > MAX_KURTOSIS:
            last = special.ndtri(max(LAST_KNOT, 1.5 / len(values)))
            levels = special.ndtr(np.linspace(last, -last, N_KNOTS))
            knots = np.unique(np.quantile(values, levels, method="inverted_cdf"))
            if len(knots) > 2:
                below = stats.percentileofscore(values, knots, "mean") / 100
                return cls(knots, special.ndtri(below), nodes)
        return cls(np.array([mean - deviation, mean + deviation]), np.array([-1.0, 1.0]), nodes)

    def encode(self, values: Array) -> Array:
        z = interpolate.make_interp_spline(self.values, self.normal, k=1)(values)
        return z.clip(-1e30, 1e30).astype(np.float32)

    def decode(self, z: Array) -> Array:
        is_finite = np.isfinite(z)
        values = interpolate.make_interp_spline(self.normal, self.values, k=1)(
            np.where(is_finite, z, 0)
        )
        return np.where(is_finite, values, z)

    def predict(self, scores: Array) -> Array:
        """Return the mean of g⁻¹(z), which is above g⁻¹ of the mean for a long upper tail."""
        mean, deviation = self.moments(scores)
        return self.decode(mean[..., None] + deviation[..., None] * self.nodes).mean(axis=-1)

    def strata(self, y: Values) -> Array:
        return np.digitize(np.asarray(y), [-TERCILE, TERCILE])

    def targets(self, y: Values) -> Values:
        return y.clip(-MAX_Z, MAX_Z)[:, None]

    def _log_likelihood(self, mean: Values, deviation: Values, y: Values) -> Values:
        residual = (y.clip(-MAX_Z, MAX_Z) - mean) / deviation
        return -(residual**2) / 2 - library_of(deviation).log(deviation)
