"""Putting features on one scale, by statistics of the training rows."""

import warnings
from typing import Literal, Self, TypeAlias

import numpy as np
from sklearn.utils.sparsefuncs import mean_variance_axis, min_max_axis

from manyview.parts import part
from manyview.views.data import Array, View

Scaling: TypeAlias = Literal["standard", "minmax", "none"]

LIMIT = 1e12  # scaled values stop here, so that nothing downstream overflows


@part
class Summary:
    """Each feature's statistics over the training rows that have it; zeros if none does."""

    mean: Array
    std: Array
    low: Array
    high: Array

    @classmethod
    def of(cls, view: View) -> Self:
        if not view.present.any():
            return cls(*np.zeros((4, view.width)))
        values = view.values if view.present.all() else view.values[view.present]
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # empty columns
            if isinstance(values, np.ndarray):
                mean, variance = np.nanmean(values, 0, float), np.nanvar(values, 0, float)
                low, high = np.nanmin(values, 0), np.nanmax(values, 0)
            else:
                mean, variance = mean_variance_axis(values.astype(float, copy=False), 0)
                low, high = min_max_axis(values, 0, ignore_nan=True)
        statistics = (mean, np.sqrt(variance), low, high)
        return cls(*(np.nan_to_num(x).astype(float) for x in statistics))

    @property
    def varies(self) -> Array:
        """Whether each feature differs between rows by more than rounding."""
        return self.high - self.low > 1e-12 * np.abs(self.mean)


def reciprocal(spread: Array, varies: Array) -> Array:
    """1 / spread; or 0 for a constant feature, of which training could learn nothing."""
    return np.divide(1, spread, out=np.zeros_like(spread), where=varies & (spread > 0))


@part
class Scaler:
    """Fills gaps with the training mean, then maps x to (x - origin) * factor."""

    fill: Array
    origin: Array
    factor: Array

    @classmethod
    def fit(cls, view: View, scaling: Scaling) -> Self:
        summary = Summary.of(view)
        origin, spread = {
            "standard": (summary.mean, summary.std),
            "minmax": (summary.low, summary.high - summary.low),
            "none": (np.zeros(view.width), np.ones(view.width)),
        }[scaling]
        return cls(summary.mean, origin, reciprocal(spread, summary.varies))

    def __call__(self, view: View) -> Array:
        values = view.dense()
        filled = np.where(np.isnan(values), self.fill, values)
        with np.errstate(over="ignore"):
            return ((filled - self.origin) * self.factor).clip(-LIMIT, LIMIT)

    def invert(self, scaled: Array) -> Array:
        varies = self.factor > 0
        return np.where(varies, self.origin + scaled * reciprocal(self.factor, varies), self.fill)
