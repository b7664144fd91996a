"""Numbers as an outcome."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy import interpolate, special, stats
from torch import Tensor

from manyview.data.matrices import Array
from manyview.outcomes.gaussian import Gaussian

MAX_SKEWNESS, MAX_KURTOSIS = 1.0, 3.0  # within these, least squares on the values does well
N_KNOTS = 17  # follow a long tail, and smooth over the chance in the order statistics
LAST_KNOT = 0.005  # or the second most extreme value, so that one wild value bends nothing
N_NODES = 64  # equally likely values of z, over which the outcome is averaged
MAX_Z = 4.0  # a normal outcome stays within this, so anything beyond is an outlier
TERCILE = 0.43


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

    def encode(self, values: Array) -> Tensor:
        z = interpolate.make_interp_spline(self.values, self.normal, k=1)(values)
        return torch.tensor(z.clip(-1e30, 1e30)).float()

    def decode(self, z: Array) -> Array:
        is_finite = np.isfinite(z)
        values = interpolate.make_interp_spline(self.normal, self.values, k=1)(
            np.where(is_finite, z, 0)
        )
        return np.where(is_finite, values, z)

    def expectation(self, scores: Tensor) -> Array:
        """The mean of g⁻¹(z), which is above g⁻¹ of the mean for a long upper tail."""
        mean, deviation = (each.numpy()[..., None] for each in self.moments(scores))
        return self.decode(mean + deviation * self.nodes).mean(axis=-1)

    def strata(self, y: Tensor) -> Array:
        return np.digitize(y.numpy(), [-TERCILE, TERCILE])

    def targets(self, y: Tensor) -> Tensor:
        return y.clamp(-MAX_Z, MAX_Z)[:, None]

    def _log_likelihood(self, mean: Tensor, deviation: Tensor, y: Tensor) -> Tensor:
        return -((y.clamp(-MAX_Z, MAX_Z) - mean) / deviation).square() / 2 - deviation.log()
